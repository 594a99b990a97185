//! The secret and the certificate of `tidegate serve`'s proxy. They are kept on disk, since its bots must go on trusting
//! it after it has restarted.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use tidegate::embed::Hosts;
use tidegate_gateway::{Certificate, random_secret};

use crate::local::user_folder::{self, Readers};

const FILE: &str = "proxy/secret.json";

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedProxy {
    pub(crate) secret: String,
    pub(crate) certificate: Certificate,
}

impl SavedProxy {
    /// The user's, with the folder for the files that its bots read.
    pub(crate) fn find() -> Option<(SavedProxy, PathBuf)> {
        let read =
            |user: &Path| Ok((serde_json::from_slice(&fs::read(user.join(FILE))?)?, public_folder(user)));
        user_folder::in_first_usable(read).ok()
    }

    /// Makes one in place of any earlier one. A `secret` that is given is kept.
    pub(crate) fn create(hosts: &Hosts, secret: Option<String>) -> Result<(SavedProxy, PathBuf), String> {
        let secret = secret.map_or_else(random_secret, Ok).map_err(|error| error.to_string())?;
        let certificate = Certificate::issue(hosts.tls_names()).map_err(|error| error.to_string())?;
        let saved = SavedProxy { secret, certificate };
        let folder = user_folder::in_first_usable(|user| -> io::Result<PathBuf> {
            user_folder::make_folder(&public_folder(user), Readers::All)?;
            user_folder::publish(&user.join(FILE), &serde_json::to_vec(&saved)?, Readers::Owner, |file| {
                file.sync_all()
            })?;
            Ok(public_folder(user))
        })?;
        Ok((saved, folder))
    }
}

fn public_folder(user: &Path) -> PathBuf {
    user.join("proxy/public")
}
