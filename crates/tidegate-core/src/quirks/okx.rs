//! OKX counts all the options of one family together, and its sockets identify an instrument by a number.

use serde_json::Value;

use crate::spec::aliases::{Alias, Aliases};
use crate::spec::fields::Fields;
use crate::spec::quirks::Quirks;

#[derive(Debug)]
pub(super) struct Okx;

impl Quirks for Okx {
    /// The option `BTC-USD-270326-60000-C` is counted as `BTC-USD`.
    fn canonical_instrument(&self, name: String) -> String {
        match name.rsplitn(4, '-').collect::<Vec<_>>()[..] {
            ["C" | "P", _strike, _expiry, family] => family.to_owned(),
            _ => name,
        }
    }

    fn lists_aliases(&self, route: &str) -> bool {
        matches!(route, "GET /api/v5/public/instruments" | "GET /api/v5/account/instruments")
    }

    fn aliases_in(&self, route: &str, _key: &str, reply: &Value) -> Vec<Alias> {
        let alias = |row: &Value| Some(Alias::new(&row.text("instIdCode")?, row["instId"].as_str()?));
        let rows = reply["data"].as_array().filter(|_| self.lists_aliases(route));
        rows.into_iter().flatten().filter_map(alias).collect()
    }

    /// A number that no list of instruments has defined is counted as an instrument of its own.
    fn translate_request(&self, body: &mut Value, aliases: &Aliases) {
        if let Value::Array(orders) = body {
            for order in orders {
                self.translate_request(order, aliases);
            }
        } else if let Some(code) = body.text("instIdCode") {
            let name =
                aliases.meaning_of(&code).map(str::to_owned).or_else(|| body.text("instId")).unwrap_or(code);
            body.as_object_mut().map(|fields| fields.insert("instId".to_owned(), name.into()));
        }
    }
}
