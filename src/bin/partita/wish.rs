//! The options of `count --method wish`.

use partita::wish::{Code, Mode, Search, Wish};

use crate::args::{Accuracy, names_given, one_of};
use crate::session::tell;

const SUM: Mode = Mode::Sum { epsilon: 0.1 };

#[derive(clap::Args)]
#[command(next_help_heading = "WISH")]
pub struct Wishing {
    /// The estimator [default: sum if --epsilon is given, otherwise levels]
    #[arg(long, value_parser = one_of([("levels", Mode::Levels), ("chain", Mode::Chain), ("sum", SUM), ("lower-bound", Mode::LowerBound)]))]
    mode: Option<Mode>,
    /// How cells are searched [default: auto]
    #[arg(long, value_parser = one_of([("auto", Search::Auto), ("branch-and-bound", Search::BranchAndBound), ("decoding", Search::Decoding)]))]
    optimiser: Option<Search>,
    /// Put each bit in this odd number of parities, giving up the upper bound [default: dense parities]
    #[arg(long, value_name = "DEGREE", value_parser = odd_degree)]
    ldpc: Option<u8>,
}

impl Wishing {
    /// The names of the options that were given.
    pub fn given(&self) -> Vec<&'static str> {
        names_given([
            ("mode", self.mode.is_some()),
            ("optimiser", self.optimiser.is_some()),
            ("ldpc", self.ldpc.is_some()),
        ])
    }

    pub fn settings(&self, accuracy: &Accuracy) -> Wish {
        let usual = Wish::default();
        let mode = match (self.mode, accuracy.epsilon) {
            (None | Some(Mode::Sum { .. }), Some(epsilon)) => Mode::Sum { epsilon },
            (Some(mode), Some(_)) => {
                tell(format_args!("warning: --epsilon has no effect unless the mode is sum"));
                mode
            }
            (mode, None) => mode.unwrap_or(usual.mode),
        };
        let code = self.ldpc.map_or(usual.code, |degree| Code::Ldpc { degree });
        Wish {
            mode,
            code,
            search: self.optimiser.unwrap_or(usual.search),
            delta: accuracy.delta.unwrap_or(usual.delta),
        }
    }
}

fn odd_degree(text: &str) -> Result<u8, String> {
    text.parse()
        .ok()
        .filter(|degree| degree % 2 == 1)
        .ok_or_else(|| "expected an odd number, such as 3 or 5".to_owned())
}
