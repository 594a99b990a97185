//! Fuzzes the reading of replies. The input has a line each for the venue, the call, the status and the headers, and
//! then the body.

use std::io::Write;

use flate2::Compression;
use flate2::write::{DeflateEncoder, GzEncoder, ZlibEncoder};
use tidegate_core::journal::OrderAction;
use tidegate_core::{Reply, Span, Verdict};

use super::rig::{self, Rig, WALL};
use super::{Target, lines, seeds_of, text};

pub(super) const HEADERS: Target = Target { name: "headers", run, seeds: || seeds_of(&WITH_HEADERS) };
pub(super) const BODIES: Target = Target { name: "replies", run, seeds: || seeds_of(&WITH_BODIES) };
pub(super) const COMPRESSED: Target = Target { name: "compressed", run: compressed, seeds: compressed_seeds };

const LONGEST_BAN_SECS: u64 = 3 * 86_400;

const WITH_HEADERS: [&str; 7] = [
    "binance\nPOST /api/v3/order\n200\nx-mbx-used-weight-1m:412\tx-mbx-order-count-10s:7\tdate:Fri, 15 Jan 2027 08:00:00 GMT\n{}",
    "binance\nGET /api/v3/time\n418\nretry-after:Fri, 15 Jan 2027 08:02:00 GMT\tage:0\n",
    "bybit\nPOST /v5/order/create\n200\nx-bapi-limit:20\tx-bapi-limit-status:0\tx-bapi-limit-reset-timestamp:1800000001000\n\
     {\"retCode\":10006}",
    "kraken-futures\nGET /api/history/v3/orders\n429\nrate-limit-reset:1.5\n",
    "generic\nPOST /info\n200\nratelimit:\"long\";r=12;t=41, \"short\";r=1\tx-left:2000\n[1,2]",
    "generic\nPOST /info\n429\nratelimit:limit=900, remaining=0, reset=41\tretry-after:3\n",
    "generic\nPOST /info\n200\nx-ratelimit-remaining-hour:3\tx-rate-limit-remaining:2\tx-rate-limit-reset:1800000009\n",
];

const BAN: &str =
    r#"{"code":-1003,"msg":"Way too many requests, too many requests; IP banned until 1800000172000."}"#;

const WITH_BODIES: [&str; 12] = [
    "binance\nGET /api/v3/time\n200\n\n{\"serverTime\":1800000000123}",
    "binance\nGET /api/v3/depth\n418\n\n{\"code\":-1003,\"msg\":\"IP banned until 1800000172000.\"}",
    "binance\nGET /api/v3/order?origClientOrderId=a\n200\n\n{\"clientOrderId\":\"a\"}",
    "binance\nGET /api/v3/klines?interval=1m\n200\ndate:Fri, 15 Jan 2027 08:00:01 GMT\n[[1800000000000,\"1\"]]",
    "binance\nPOST /api/v3/order/cancelReplace\n409\n\n\
     {\"code\":-2021,\"data\":{\"cancelResponse\":{\"code\":-2011},\"newOrderResponse\":null}}",
    "okx\nPOST /api/v5/trade/batch-orders [{},{}]\n200\n\n{\"code\":\"2\",\"data\":[{\"sCode\":\"0\"},{\"sCode\":\"50061\"}]}",
    "okx\nGET /api/v5/public/instruments\n200\n\n{\"code\":\"0\",\"data\":[{\"instId\":\"A-B\",\"instIdCode\":7}]}",
    "bitget\nPOST /api/v2/mix/order/batch-place-order\n200\n\n\
     {\"code\":\"00000\",\"requestTime\":1800000000000,\"data\":{\"successList\":[{}],\"failureList\":[{\"errorCode\":\"40010\"}]}}",
    "kraken\nPOST /0/private/OpenOrders\n200\n\n\
     {\"error\":[],\"result\":{\"open\":{\"OA\":{\"opentm\":1799999990.5,\"cl_ord_id\":\"a\",\"descr\":{\"pair\":\"XBTUSD\"}}}}}",
    "kraken\nPOST /0/private/AddOrder\n200\n\n{\"error\":[\"WGeneral:Note\",\"EService: Throttled: 1800000005\"]}",
    "kraken-futures\nPOST /derivatives/api/v3/sendorder\n200\n\n\
     {\"result\":\"success\",\"serverTime\":\"2027-01-15T08:00:00.120Z\",\"sendStatus\":{\"status\":\"filled\"}}",
    "binance-usdm\nPOST /fapi/v1/order\n503\n\n<html>Service Unavailable.</html>",
];

fn run(input: &[u8]) -> bool {
    let [venue, line, status, headers, body] = lines(input);
    let (Some(venue), Ok(status)) = (rig::venue(venue), text(status).parse()) else { return false };
    let (call, headers, mut rig) = (rig::call(line), rig::headers(headers), Rig::new(&venue));
    let (Some(quote), reply) = (rig.quote(&call), Reply::new(status, &headers, body)) else { return false };

    let (outcome, _) = quote.read(&reply, WALL);
    let verdict = outcome.verdict();
    assert!(outcome.retry_after().is_none_or(|wait| wait.as_secs() <= LONGEST_BAN_SECS));
    assert!(verdict == Verdict::Ambiguous || !outcome.items().contains(&Verdict::Ambiguous));
    let is_a_page = body.starts_with(b"<") && !headers.contains_key("content-encoding");
    if is_a_page && status >= 500 && quote.price().mutating {
        let is_a_stop = outcome.retry_after().is_some();
        assert!(verdict == Verdict::Ambiguous || is_a_stop, "a proxy's page is taken for {verdict}");
    }
    match quote.order_action(&call) {
        Some(OrderAction::Placement(placement)) => {
            assert_eq!(placement.deliveries(&outcome, false).len(), placement.orders.len())
        }
        Some(OrderAction::Lookup(lookup)) => drop(lookup.result(&reply, &outcome)),
        Some(OrderAction::Inquiry(_)) | None => drop(quote.inquiry(&call).reports(&reply, &outcome)),
    }

    // It takes several replies that agree to make the venue's clock trusted.
    for _ in 0..4 {
        rig.send(&call, Some(&reply));
    }
    rig.wind_up();
    rig.pass(Span(LONGEST_BAN_SECS as i64 * 1_000_001));
    true
}

/// A line for the encoding, then the body.
fn compressed(input: &[u8]) -> bool {
    let [encoding, body] = lines(input);
    let headers = rig::headers(&[b"content-encoding:", encoding].concat());
    let quote = Rig::new(&rig::venue(b"binance").unwrap()).quote(&rig::call(b"GET /api/v3/time")).unwrap();
    quote.read(&Reply::new(200, &headers, body), WALL).0.verdict() == Verdict::Banned
}

fn compressed_seeds() -> Vec<Vec<u8>> {
    // The same text, by the reference encoders.
    const BROTLI: &str = "\
        1b5e0060ac8b77a8af593522521ab25a8e0adfc3e8112abd455a92f6560c5d5eb5f5a50e54588388ec9c05e7582c2253\
        c35f7379f94626e201572bae8c93264c8848e9a894fa5252adf8e24c609287cb99b0efdcacb3ecc9b566c503b9121b";
    const ZSTD: &str = "\
        28b52ffd04688d02009284111870ad0e90e70a669511a546266b9c4435db17231509a00a5f9306bb2b106b8b75a7913d\
        efb8bb29478e1b2acac8f361e851b77708e5a3962853263e55c3ee0298b2838b4a010200dd80cdbc5906e7611d57";
    let unhex = |hex: &str| -> Vec<u8> {
        (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
    };
    let mut gzip = GzEncoder::new(b"gzip\n".to_vec(), Compression::best());
    let mut zlib = ZlibEncoder::new(b"deflate\n".to_vec(), Compression::best());
    let mut bare = DeflateEncoder::new(b"deflate\n".to_vec(), Compression::best());
    for encoder in [&mut gzip as &mut dyn Write, &mut zlib, &mut bare] {
        encoder.write_all(BAN.as_bytes()).unwrap();
    }
    vec![
        gzip.finish().unwrap(),
        zlib.finish().unwrap(),
        bare.finish().unwrap(),
        [b"br\n".to_vec(), unhex(BROTLI)].concat(),
        [b"zstd\n".to_vec(), unhex(ZSTD)].concat(),
    ]
}
