//! Denoising a changing picture frame by frame, with exact draws from the posterior.
//!
//! A ring drifts across a sensor that reports a fifth of its pixels wrongly. Each frame rereads
//! the pixels that changed and a few others, and only those become edits.
//!
//! `cargo run --release --example denoise -- denoise.png` draws one column for each frame. From
//! the top: the scene, the readings, one exact draw, and the mean of all the draws.

use std::error::Error;
use std::fs::File;
use std::io::BufWriter;
use std::time::Instant;

use partita::dynamic::{Dynamic, Edit, Options, Status};
use partita::model::{Lattice, families};
use partita::{Control, Seed};
use rand::RngExt;

const SIDE: usize = 128;
const FRAMES: usize = 8;
const DRAWS: usize = 16;
const ERROR_RATE: f64 = 0.2;
/// How strongly the prior expects neighbouring pixels to agree.
const SMOOTHNESS: f64 = 0.45;
/// The likelihood of a pixel's two values, by its reading.
const LIKELIHOODS: [[f64; 2]; 2] = [[1.0 - ERROR_RATE, ERROR_RATE], [ERROR_RATE, 1.0 - ERROR_RATE]];

fn scene(frame: usize) -> Vec<bool> {
    let centre = (58.0 + 1.5 * frame as f64, 44.0 + 5.0 * frame as f64);
    let radius = |pixel: usize| ((pixel / SIDE) as f64 - centre.0).hypot((pixel % SIDE) as f64 - centre.1);
    (0..SIDE * SIDE).map(|pixel| (16.0..36.0).contains(&radius(pixel))).collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).unwrap_or_else(|| "denoise.png".to_owned());
    let (mut rng, control) = (Seed::from(1).rng(0), Control::default());
    let mut truth = scene(0);
    let mut readings: Vec<bool> = truth.iter().map(|&pixel| pixel ^ rng.random_bool(ERROR_RATE)).collect();

    let strength = ((1.0 - ERROR_RATE) / ERROR_RATE).ln() / 2.0;
    let field = |pixel: usize| if readings[pixel] { strength } else { -strength };
    let model = families::ising_with(Lattice::grid(SIDE, SIDE), 1.0, |_| SMOOTHNESS, field)?;
    let started = Instant::now();
    let mut posterior = Dynamic::new(&model, Options { draws: DRAWS, ..Options::default() }, Seed::from(2), &control)?;
    println!("{DRAWS} exact draws by {} in {:.0?}", posterior.engine().name(), started.elapsed());

    let mut columns = Vec::new();
    println!("frame  edits      time  wrong readings  wrong after denoising");
    for frame in 1..=FRAMES {
        // The edits follow the sensor and never the draws, as exactness requires.
        let (before, mut edits) = (std::mem::replace(&mut truth, scene(frame)), Vec::new());
        for variable in 0..SIDE * SIDE {
            if truth[variable] != before[variable] || rng.random_bool(0.02) {
                readings[variable] = truth[variable] ^ rng.random_bool(ERROR_RATE);
                edits.push(Edit::SetUnary { variable, weights: &LIKELIHOODS[usize::from(readings[variable])] });
            }
        }
        let started = Instant::now();
        let status = posterior.apply(&edits, &control)?.status;
        let time = started.elapsed();
        if status != Status::Current {
            return Err(status.to_string().into());
        }

        let mean: Vec<f64> =
            posterior.variables().map(|pixel| Ok(posterior.marginal(pixel)?[1])).collect::<partita::Result<_>>()?;
        let draw = posterior.draw(0).ok_or("no draw")?.into_iter().map(f64::from).collect();
        let shades = |pixels: &[bool]| pixels.iter().map(|&pixel| f64::from(pixel)).collect::<Vec<_>>();
        let wrong = |picture: &[f64]| {
            let errors = picture.iter().zip(&truth).filter(|&(&shade, &pixel)| (shade > 0.5) != pixel);
            100.0 * errors.count() as f64 / truth.len() as f64
        };
        println!("{frame:5} {:6} {time:9.1?} {:14.1}% {:21.1}%", edits.len(), wrong(&shades(&readings)), wrong(&mean));
        columns.push([shades(&truth), shades(&readings), draw, mean]);
    }
    write_sheet(&path, &columns)?;
    println!("wrote {path}");
    Ok(())
}

fn write_sheet(path: &str, columns: &[[Vec<f64>; 4]]) -> Result<(), Box<dyn Error>> {
    const TILE: usize = SIDE + 4;
    let (width, height) = (columns.len() * TILE, 4 * TILE);
    let shade = |at: usize| match (at / width, at % width) {
        (y, x) if y % TILE >= SIDE || x % TILE >= SIDE => 128,
        (y, x) => (255.0 * columns[x / TILE][y / TILE][y % TILE * SIDE + x % TILE]) as u8,
    };
    let mut encoder = png::Encoder::new(BufWriter::new(File::create(path)?), width as u32, height as u32);
    encoder.set_color(png::ColorType::Grayscale);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&(0..width * height).map(shade).collect::<Vec<_>>())?;
    Ok(writer.finish()?)
}
