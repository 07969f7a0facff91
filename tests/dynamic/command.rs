//! `partita update`, through its standard streams.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

/// A path of three variables, no two neighbours of which are both 1.
const HARDCORE: &str = "MARKOV 3 2 2 2 2 2 0 1 2 1 2 4 1 1 1 0 4 1 1 1 0";
const GARDEN: &str = "network garden {}
variable rain { type discrete [2] { no, yes }; }
variable grass { type discrete [2] { dry, wet }; }
probability (rain) { table 0.8, 0.2; }
probability (grass | rain) { (no) 1, 0; (yes) 0.1, 0.9; }";

struct Client {
    child: Child,
    answers: BufReader<ChildStdout>,
    _model: NamedTempFile,
}

impl Client {
    fn start(model: &str, options: &[&str]) -> Self {
        let mut file = NamedTempFile::new().unwrap();
        file.write_all(model.as_bytes()).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_partita"));
        command.arg("update").arg(file.path()).args(["--seed", "1"]).args(options);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self { answers: BufReader::new(child.stdout.take().unwrap()), child, _model: file }
    }

    fn read(&mut self) -> Value {
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    /// Waits for the answer before anything more is sent, so it also shows that answers are flushed.
    fn ask(&mut self, line: impl std::fmt::Display) -> Value {
        write!(self.child.stdin.as_mut().unwrap(), "{line}\r\n\n").unwrap();
        self.read()
    }

    fn finish(self) -> (Option<i32>, String) {
        let output = self.child.wait_with_output().unwrap();
        (output.status.code(), String::from_utf8(output.stderr).unwrap())
    }
}

#[test]
fn every_operation_is_answered_by_every_method() {
    for method in ["auto", "resample", "spatial", "exact", "mcmc"] {
        let guarantee = if method == "mcmc" { "asymptotic" } else { "exact" };
        let mut client = Client::start(HARDCORE, &["--method", method, "-n", "20"]);
        let first = client.read();
        assert_eq!((&first["guarantee"], &first["seed"]), (&json!(guarantee), &json!(1)));
        let mut state = first["state"].as_array().unwrap().clone();
        let mut edit = |client: &mut Client, edit: Value| {
            let answer = client.ask(&edit);
            for pair in answer["changed"].as_array().unwrap_or_else(|| panic!("{edit} gave {answer}")) {
                let variable = pair[0].as_u64().unwrap() as usize;
                state.resize(state.len().max(variable + 1), Value::Null);
                state[variable] = pair[1].clone();
            }
            (answer, Value::from(state.clone()))
        };
        assert_eq!(edit(&mut client, json!({"op": "observe", "variable": 1, "state": 1})).1, json!([0, 1, 0]));
        assert_eq!(edit(&mut client, json!({"op": "set", "factor": 0, "table": [1, 0, 1, 1]})).1, json!([1, 1, 0]));
        assert_eq!(edit(&mut client, json!({"op": "add-variable", "states": 3})).0["variable"], 3);
        let batch = json!([
            {"op": "remove", "factor": 1},
            {"op": "add-clause", "scope": [1, 2], "states": [0, 1]},
            {"op": "add", "scope": [1, 3], "table": [1, 1, 1, 0, 0, 5]},
        ]);
        let (answer, after) = edit(&mut client, batch);
        assert_eq!((&answer["factors"], after), (&json!([2, 3]), json!([1, 1, 1, 2])));
        assert_eq!(edit(&mut client, json!({"op": "redraw"})).0, json!({"changed": []}));
        let marginals = client.ask(json!({"op": "marginals", "variables": [3, 0]}));
        assert_eq!(marginals["marginals"], json!([[0.0, 0.0, 1.0], [0.0, 1.0]]));
        edit(&mut client, json!([{"op": "release", "variable": 1}, {"op": "remove-variable", "variable": 1}]));
        edit(&mut client, json!({"op": "set-unary", "variable": 0, "table": [1, 0]}));
        let (answer, after) = edit(&mut client, json!({"op": "add-parity", "scope": [0, 2], "odd": false}));
        assert_eq!((&answer["factor"], &after[0], &after[2]), (&json!(4), &json!(0), &json!(0)));
        assert_eq!(client.finish(), (Some(0), String::new()));
    }
}

#[test]
fn a_bad_line_is_answered_with_an_error_and_the_stream_goes_on() {
    let mut client = Client::start(HARDCORE, &[]);
    client.read();
    let bad = [
        ("observe 1", "line 1: expected value"),
        (r#"{"op": "obsrve"}"#, "line 3: unknown variant `obsrve`"),
        (r#"{"op": "set", "factor": 0}"#, "missing field `table`"),
        (r#"{"op": "remove", "factor": 0, "tabel": []}"#, "unknown field `tabel`"),
        (r#"{"op": "release", "variable": -1}"#, "a whole number from 0"),
        (r#"{"op": "marginals", "variables": [7]}"#, "variable 7 does not exist"),
        (r#"{"op": "add-clause", "scope": [0], "states": [2]}"#, "0 or 1"),
        (r#"[{"op": "remove", "factor": 0}, {"op": "redraw"}]"#, "a line of its own"),
        (r#"[{"op": "remove", "factor": 0}, {"op": "remove", "factor": 5}]"#, "edit 2 of a batch of 2"),
    ];
    for (line, fault) in bad {
        let answer = client.ask(line);
        assert!(answer["error"].as_str().is_some_and(|error| error.contains(fault)), "{answer}");
    }
    assert!(client.ask(json!({"op": "remove", "factor": 0}))["changed"].is_array());
    assert_eq!(client.finish().0, Some(0));
}

#[test]
fn a_line_that_would_take_more_than_the_memory_limit_to_parse_is_refused() {
    let mut client = Client::start(HARDCORE, &["--memory-limit", "4M"]);
    client.read();
    let remove = json!({"op": "remove", "factor": 0});
    for line in [
        json!({"op": "set", "factor": 0, "table": vec![1; 100_000]}).to_string(),
        " ".repeat(200_000) + &remove.to_string(),
    ] {
        let answer = client.ask(line);
        assert!(answer["error"].as_str().is_some_and(|error| error.contains("--memory-limit")), "{answer}");
    }
    assert!(client.ask(remove)["changed"].is_array());
}

#[test]
fn names_are_understood_and_an_infeasible_model_is_reported_until_it_is_mended() {
    let mut client = Client::start(GARDEN, &["--given", "grass=wet"]);
    assert_eq!(client.read()["state"], json!([1, 1]));
    let answer = client.ask(json!({"op": "observe", "variable": "rain", "state": "no"}));
    assert!(answer["stop"] == "infeasible" && answer.get("changed").is_none(), "{answer}");
    assert_eq!(client.ask(json!({"op": "release", "variable": "grass"})), json!({"changed": [[0, 0], [1, 0]]}));
}

#[test]
fn an_edit_that_runs_out_of_time_pauses_the_draw() {
    let mut client = Client::start(HARDCORE, &["--edit-time-limit", "0.02"]);
    client.read();
    let lock = json!([{"op": "remove", "factor": 1}, {"op": "set", "factor": 0, "table": [1, 1e-30, 1e-30, 1]}]);
    assert_eq!(client.ask(lock)["stop"], "time-limit");
    assert_eq!(client.ask(json!({"op": "resume"}))["stop"], "time-limit");
    assert!(client.ask(json!({"op": "remove", "factor": 0}))["changed"].is_array());
}

#[test]
fn with_no_first_draw_the_status_is_3() {
    let (status, message) = Client::start(HARDCORE, &["--given", "0=1", "--given", "1=1"]).finish();
    assert!(status == Some(3) && message.contains("no feasible state"), "{message}");
}
