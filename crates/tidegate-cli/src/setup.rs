//! Soon.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {}
pub(crate) fn run(_: &Args, _: &tidegate::Config) -> Result<(), crate::Failure> {
    Ok(())
}
