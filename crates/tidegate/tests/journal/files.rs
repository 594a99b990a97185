//! Tests of journals on disk: what survives a restart, and which damaged or edited files are refused.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::tempdir;
use tidegate::{ErrorKind, Failure, Guard, Limiter, OrderState, RetryState, Store, Verdict};

use crate::market::{Fault, Market, bid, buy};
use crate::{finish, secs};

fn guard(url: &str) -> Result<Guard, tidegate::Error> {
    Guard::builder().store(Store::open(url)?).build()
}

/// Each store's URL and the file that holds its journal.
fn stores(folder: &Path) -> [(String, PathBuf); 2] {
    let json = folder.join("journal.json");
    [
        (format!("sqlite:{}", folder.display()), folder.join("journal.db")),
        (format!("json:{}", json.display()), json),
    ]
}

fn block(url: &str) {
    guard(url).unwrap().record_failure("op", Failure::new("e", Verdict::Ambiguous)).unwrap();
}

#[test]
fn a_block_outlives_a_restart() {
    for (url, _) in stores(tempdir().unwrap().path()) {
        block(&url);
        assert_eq!(guard(&url).unwrap().decide("op").unwrap().state(), RetryState::Blocked);
    }
}

#[test]
fn a_json_file_refuses_a_second_writer_but_not_a_reader() {
    let folder = tempdir().unwrap();
    let [_, (url, _)] = stores(folder.path());
    block(&url);
    let first = guard(&url).unwrap();
    assert!(guard(&url).unwrap_err().to_string().contains("another writer has it open"));
    assert_eq!(Store::open(&url).unwrap().journal_items().unwrap().len(), 1);
    drop(first);
    guard(&url).unwrap();
    assert_eq!(
        Limiter::builder("binance").store(Store::open(&url).unwrap()).build().unwrap_err().kind(),
        ErrorKind::Config
    );
}

#[test]
fn a_damaged_journal_is_an_error_and_is_left_as_it_is() {
    let replace = |whole: &[u8], old: &[u8], new: &[u8]| {
        let at = whole.windows(old.len()).position(|part| part == old).unwrap();
        [&whole[..at], new, &whole[at + old.len()..]].concat()
    };
    for (url, file) in stores(tempdir().unwrap().path()) {
        block(&url);
        let whole = fs::read(&file).unwrap();
        let changed = replace(&whole, b"\"attempts\"", b"\"attempt5\"");
        for damaged in [Vec::new(), whole[..whole.len() / 2].to_vec(), b"not a journal".repeat(100), changed]
        {
            fs::write(&file, &damaged).unwrap();
            let error = guard(&url).and_then(|guard| guard.claim("op")).unwrap_err();
            assert!(
                error.kind() == ErrorKind::Store && error.to_string().contains("damaged"),
                "{url}: {error}"
            );
            assert_eq!(fs::read(&file).unwrap(), damaged);
        }
    }
}

#[test]
fn a_newer_journal_is_refused() {
    let folder = tempdir().unwrap();
    let [(sqlite, database), (json, file)] = stores(folder.path());
    block(&sqlite);
    rusqlite::Connection::open(database).unwrap().pragma_update(None, "user_version", 2).unwrap();
    assert!(guard(&sqlite).unwrap_err().to_string().contains("upgrade"));

    block(&json);
    let text = fs::read_to_string(&file).unwrap();
    for stamp in ["\"tidegate_journal\": ", "\"format\": "] {
        fs::write(&file, text.replace(&format!("{stamp}1"), &format!("{stamp}2"))).unwrap();
        assert!(guard(&json).unwrap_err().to_string().contains("upgrade"));
    }
}

#[test]
fn a_json_journal_opens_however_an_editor_has_saved_it() {
    let folder = tempdir().unwrap();
    let [_, (url, file)] = stores(folder.path());
    block(&url);
    let text = format!("\u{feff}{}", fs::read_to_string(&file).unwrap().replace('\n', "\r\n"));
    for bytes in [text.as_bytes().to_vec(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        fs::write(&file, bytes).unwrap();
        assert_eq!(guard(&url).unwrap().decide("op").unwrap().state(), RetryState::Blocked);
    }
}

#[test]
fn a_json_journal_that_an_edit_has_made_ambiguous_is_refused_and_no_block_is_lost() {
    let folder = tempdir().unwrap();
    let [_, (url, file)] = stores(folder.path());
    for id in ["op-€", "op-\u{fffd}"] {
        guard(&url).unwrap().record_failure(id, Failure::new("e", Verdict::Ambiguous)).unwrap();
        assert_eq!(guard(&url).unwrap().decide(id).unwrap().state(), RetryState::Blocked);
    }
    let text = fs::read_to_string(&file).unwrap();
    let windows_1252 = text.chars().map(|c| u8::try_from(c).unwrap_or(0x80)).collect();
    let merged = text.replace("\\ufffd", "€").into_bytes();
    for (bytes, cause) in
        [(windows_1252, "line 4 has a letter that cannot be read"), (merged, "is there twice")]
    {
        fs::write(&file, bytes).unwrap();
        let message = guard(&url).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_json_journal_with_an_order_under_another_operations_key_is_refused() {
    let folder = tempdir().unwrap();
    let [_, (url, file)] = stores(folder.path());
    let mut market = Market::new(&[]);
    market.store = Store::open(&url).unwrap();
    finish(market.start(secs(1)).place("open", bid())).unwrap();
    fs::write(&file, fs::read_to_string(&file).unwrap().replace("\"order/open\"", "\"order/renamed\""))
        .unwrap();
    let message = Store::open(&url).and_then(|store| store.journal_items()).unwrap_err().to_string();
    assert!(message.contains("`order/renamed` names another operation"), "{message}");
}

#[test]
fn with_no_journal_there_is_no_order_but_a_cancel_goes() {
    for at in 0..2 {
        let folder = tempdir().unwrap();
        let mut market = Market::new(&[]);
        market.store = Store::open(&stores(&folder.path().join("state"))[at].0).unwrap();
        let orders = market.start(secs(1));
        finish(orders.place("open", bid())).unwrap();
        fs::remove_dir_all(folder.path().join("state")).unwrap();

        assert_eq!(finish(orders.place("new", buy())).unwrap_err().kind(), ErrorKind::Store);
        assert_eq!(finish(orders.cancel("open")).unwrap().state(), OrderState::Cancelled);
        let book = market.book();
        assert_eq!((book.sent, book.orders[0].state), (1, OrderState::Cancelled));
    }
}

#[test]
fn a_position_that_cannot_be_written_as_settled_is_an_error_and_no_loop() {
    let folder = tempdir().unwrap();
    let mut market = Market::new(&[Fault::LostReply]);
    market.store = Store::open(&stores(folder.path())[1].0).unwrap();
    market.book().lag = secs(1);
    let orders = market.start(secs(0));
    finish(orders.place("first", buy())).unwrap();
    market.clock.advance(secs(1));
    fs::create_dir(folder.path().join("journal.json.new")).unwrap();
    assert_eq!(finish(orders.place("second", buy())).unwrap_err().kind(), ErrorKind::Store);
}
