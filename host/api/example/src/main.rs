//! `hottest RECORDING [ROOT]` prints the functions that ran the most instructions. ROOT is a folder
//! that stands for the traced machine's root.

use ptframe::{Options, Trace};
use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args_os().skip(1);
    let recording = arguments.next().ok_or("usage: hottest RECORDING [ROOT]")?;
    let mut options = Options::default();
    options.symfs = arguments.next().map(Into::into);

    let profile = Trace::open(recording, &options)?.profile()?;
    for function in profile.functions().take(5) {
        println!("{:>12} {}", function.own.instructions, function.name);
    }
    for loss in profile.losses() {
        eprintln!("not decoded: {:?}", loss.cause);
    }
    Ok(())
}
