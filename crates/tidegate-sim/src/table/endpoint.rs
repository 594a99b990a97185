//! Defines [`Endpoint`], a row in a venue's table, and finds the one that a request is for.

use super::pool::Charge;
use crate::Request;
use crate::common::Handler;
use crate::error::CallError;
use crate::params::Params;

#[derive(Debug)]
pub(crate) struct Endpoint {
    /// A method and a path, such as `GET /v2/{market}/book`. A segment in braces becomes a parameter, and the method
    /// may be `*`. An ending such as `?action.type=order` also requires that value of a parameter.
    pub(crate) name: &'static str,
    pub(super) is_private: bool,
    pub(super) charges: &'static [Charge],
    pub(crate) handler: Handler,
}

pub(crate) const fn public(name: &'static str, charges: &'static [Charge], handler: Handler) -> Endpoint {
    Endpoint { name, is_private: false, charges, handler }
}

/// Describes an endpoint that needs a valid signature.
pub(crate) const fn private(name: &'static str, charges: &'static [Charge], handler: Handler) -> Endpoint {
    Endpoint { name, is_private: true, charges, handler }
}

impl Endpoint {
    /// Returns the first endpoint that matches a request, with the parameters in its path, query and body.
    pub(super) fn find<'a>(
        endpoints: &'a [Self],
        request: &Request,
    ) -> Result<(&'a Self, Params), CallError> {
        let params = Params::of_any(request);
        let matching = |endpoint: &'a Self| Some((endpoint, endpoint.path_params(request, &params)?));
        let (endpoint, in_path) = endpoints.iter().find_map(matching).ok_or(CallError::NoRoute)?;
        Ok((endpoint, params.after(in_path)))
    }

    fn path_params(&self, request: &Request, params: &Params) -> Option<Vec<(String, String)>> {
        let (method, target) = self.name.split_once(' ')?;
        let (path, selector) = target.split_once('?').unwrap_or((target, ""));
        let (wanted, given) = (path.split('/'), request.uri().path().split('/'));
        if (method != "*" && request.method() != method) || wanted.clone().count() != given.clone().count() {
            return None;
        }
        let mut found = Vec::new();
        for (wanted, given) in wanted.zip(given) {
            match wanted.strip_prefix('{').and_then(|name| name.strip_suffix('}')) {
                Some(name) => found.push((name.to_owned(), given.to_owned())),
                None if wanted == given => {}
                None => return None,
            }
        }
        let is_selected = |(name, value): (&str, &str)| params.nested(name).as_deref() == Some(value);
        selector.split_once('=').is_none_or(is_selected).then_some(found)
    }
}
