//! Soon.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {}
pub(crate) async fn run(_: Args) -> Result<(), crate::Failure> {
    Ok(())
}
