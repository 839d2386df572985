//! `solver cases`: lists the built-in cases, or prints one.

use super::console::print;
use crate::case::{BUILTINS, builtin};
use crate::error::Result;

#[derive(clap::Args)]
pub struct Arguments {
    /// The case to print [default: list them all]
    name: Option<String>,
}

pub fn main(arguments: &Arguments) -> Result<()> {
    if let Some(name) = &arguments.name {
        return print(builtin(name)?.text.trim_end());
    }
    let width = BUILTINS.iter().map(|case| case.name.len()).max().unwrap_or(0);
    BUILTINS.iter().try_for_each(|case| print(format_args!("{:width$}  {}", case.name, case.summary)))
}
