//! OKX counts all the options of one family together.

/// `BTC-USD-270326-60000-C` is counted as `BTC-USD`. Any other instrument is counted as itself.
pub(super) fn counted_as(instrument: &str) -> &str {
    match instrument.rsplitn(4, '-').collect::<Vec<_>>()[..] {
        ["C" | "P", _strike, _expiry, family] => family,
        _ => instrument,
    }
}
