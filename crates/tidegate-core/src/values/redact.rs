//! Hides secrets in URL paths. A path that the venue file does not list is shown in logs and statistics, and may
//! contain a secret such as a listen key.

/// A longer run of letters and digits is taken for a secret.
const LONGEST_WORD: usize = 31;
/// A segment of at least this length is taken for a secret if it has three digits or more.
const SHORTEST_SECRET: usize = 16;

/// The path, with `{…}` for each segment that looks more like a secret or an id than like a word.
pub(crate) fn without_secrets(path: &str) -> String {
    let is_secret = |segment: &str| {
        let mut runs = segment.split(|c: char| !c.is_ascii_alphanumeric());
        let digits = segment.bytes().filter(u8::is_ascii_digit).count();
        // A query whose `?` was forgotten ends up in the path.
        segment.contains(['=', '&'])
            || runs.any(|run| run.len() > LONGEST_WORD)
            || (segment.len() >= SHORTEST_SECRET && digits >= 3)
    };
    path.split('/')
        .map(|segment| if is_secret(segment) { "{…}" } else { segment })
        .collect::<Vec<_>>()
        .join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_stay_and_secrets_go() {
        for path in [
            "GET /futures/data/topLongShortPositionRatio",
            "GET /api/v5/rubik/stat/contracts/long-short-account-ratio-contract-top-trader",
            "GET /api/v3/ticker/24hr",
        ] {
            assert_eq!(without_secrets(path), path);
        }
        for secret in [
            "NoDigitsInThisListenKeyButItIsFarTooLongForAWord",
            "0c1d2e3f-4a5b-6c7d-8e9f-0a1b2c3d4e5f",
            "XK3mQ7vB9pLwZr5TnA",
            "order&signature=abc",
        ] {
            assert_eq!(without_secrets(&format!("PUT /ws/{secret}/renew")), "PUT /ws/{…}/renew");
        }
    }
}
