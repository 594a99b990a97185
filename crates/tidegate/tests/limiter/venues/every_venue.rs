//! What every built-in venue must do, checked against its row in `table/`.

use std::io::Write;

use tidegate::Verdict::{self, *};
use tidegate::embed::socket::Socket;
use tidegate::{Config, Reply};

use super::exits::{assert_kind, limiter};
use super::table::{Row, call, rows, with_order};
use super::venue;
use crate::bench::{headers, millis, ok};

#[test]
fn each_built_in_venue_has_a_row() {
    let mut rows: Vec<_> = rows().map(|row| row.venue).collect();
    rows.sort_unstable();
    assert_eq!(rows, Config::default().settings().venue_names(), "add a row to table/");
}

#[test]
fn exits_are_distinguished_from_entries_over_rest_and_on_a_socket() {
    for row in rows() {
        let limiter = limiter(row.venue);
        for orders in row.orders {
            for (order, kind) in orders.kinds {
                let case = format!("{} {} {order}", row.venue, orders.request);
                assert_kind(&limiter, &orders.call(order), *kind, &case);
                if let Some(message) = orders.message {
                    let endpoint = limiter.venue().stream_endpoint(row.socket).unwrap();
                    let socket = Socket::new(&limiter, &endpoint, None, None).unwrap();
                    let text = with_order(message, order);
                    assert_kind(
                        &limiter,
                        &socket.on_outbound(text.as_bytes()).call.unwrap().unwrap(),
                        *kind,
                        &text,
                    );
                }
            }
        }
    }
}

#[test]
fn an_exit_needs_one_symbols_price_orders_and_leverage_but_no_candles_and_no_list_of_all_symbols() {
    for row in rows() {
        let limiter = limiter(row.venue);
        for route in row.exits_need.iter().chain(row.exits_do_not_need) {
            let quote = limiter.quote(&call(route)).unwrap();
            assert_eq!(quote.serves_exit(), row.exits_need.contains(route), "{} {route}", row.venue);
        }
    }
}

#[test]
fn reads_keep_the_bots_own_pace_only_where_a_breach_blocks_the_address_without_warning() {
    for row in rows() {
        let quote = limiter(row.venue).quote(&call(row.exits_do_not_need[0])).unwrap();
        assert_eq!(quote.keeps_own_pace(), row.keeps_own_pace, "{}", row.venue);
    }
}

#[track_caller]
fn assert_verdict(row: &Row, status: u16, body: &str, verdict: Verdict) {
    let orders = &row.orders[0];
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(body.as_bytes()).unwrap();
    for (encoding, bytes) in [("identity", body.as_bytes()), ("gzip", &gzip.finish().unwrap())] {
        let headers = headers(&[("content-encoding", encoding)]);
        let outcome =
            venue(row.venue).take(orders.call(orders.kinds[0].0)).finish(Reply::new(status, &headers, bytes));
        assert_eq!(outcome.verdict(), verdict, "{} {status} {body} {encoding}", row.venue);
    }
}

#[test]
fn a_replys_code_counts_before_its_status() {
    for row in rows() {
        for (envelope, cases) in row.replies {
            for (status, code, verdict) in *cases {
                assert_verdict(row, *status, &envelope.replace("CODE", code), *verdict);
            }
        }
    }
}

#[test]
fn a_reply_that_is_html_empty_or_cut_off_leaves_an_order_in_doubt() {
    let replies = [
        (200, "<html>Welcome</html>"),
        (200, ""),
        (200, r#"{"code":"0","data":[{"sCo"#),
        (502, "<html>Bad gateway</html>"),
        (520, ""),
    ];
    for row in rows() {
        for (status, body) in replies {
            assert_verdict(row, status, body, Ambiguous);
        }
    }
}

#[test]
fn json_of_an_unknown_shape_leaves_an_order_in_doubt_where_every_reply_has_an_envelope() {
    for row in rows().filter(|row| row.has_envelope) {
        for body in ["{}", "[]", "17", r#"{"status":"fine"}"#] {
            assert_verdict(row, 200, body, Ambiguous);
        }
    }
}

#[test]
fn batches_give_a_verdict_for_each_item() {
    for row in rows() {
        for (request, body) in row.batches {
            let outcome = venue(row.venue).answer(call(request), 200, &[], body);
            assert_eq!(
                (outcome.verdict(), outcome.items()),
                (Ok, &[Ok, row.second_of_batch][..]),
                "{request}"
            );
        }
    }
}

#[test]
fn a_limit_or_a_block_of_uncertain_scope_holds_no_cancel_and_no_other_bot() {
    for row in rows() {
        for (status, body) in row.uncertain_limits {
            let bench = venue(row.venue);
            let cancel = |bot| call(row.cancel).bot(bot);
            let verdict = bench.answer(cancel("a"), *status, &[], body).verdict();
            assert!(matches!(verdict, RateLimited | Banned), "{} {body}", row.venue);
            for bot in ["b", "a"] {
                bench.clock.advance(millis(300));
                ok(bench.limiter.try_acquire(cancel(bot)).unwrap_or_else(|error| panic!("{body}: {error}")));
            }
        }
    }
}
