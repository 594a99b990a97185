//! The user's own proxy and trust variables. Inside another run they are not those of this process, and a call that went
//! through both runs' proxies would be charged twice.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Command;

use tidegate::embed::http::OwnProxy;
use tidegate::embed::{REPLACED_VARIABLE, TRUST_VARIABLES, user_variables};

use crate::os::shell::is_same_variable;

pub(crate) type Variables = BTreeMap<&'static str, OsString>;

/// An environment as it would be without Tidegate. The default is an empty one.
#[derive(Default)]
pub(crate) struct Environment(BTreeMap<OsString, OsString>);

impl Environment {
    pub(crate) fn of_user() -> Environment {
        Environment(user_variables())
    }

    /// An empty variable counts as not set.
    pub(crate) fn get(&self, name: &str) -> Option<&OsString> {
        let (_, value) = self.0.iter().find(|(own, _)| is_same_variable(own, name))?;
        Some(value).filter(|value| !value.is_empty())
    }

    pub(crate) fn text(&self, name: &str) -> Option<String> {
        self.get(name).map(|value| value.to_string_lossy().into_owned())
    }

    /// A command that will run in this environment.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.0);
        command
    }

    /// Adds the variable by which a shim or an inner run can undo the others.
    pub(crate) fn note_replaced(&self, variables: &mut Variables) {
        let replaced = variables.keys().filter(|name| !name.starts_with("TIDEGATE_"));
        let originals: BTreeMap<_, _> = replaced.map(|name| (*name, self.text(name))).collect();
        variables.insert(REPLACED_VARIABLE, serde_json::to_string(&originals).unwrap_or_default().into());
    }

    /// `None` if the user's proxy is of a kind that Tidegate cannot pass calls to.
    pub(crate) fn own_proxy(&self) -> Option<OwnProxy> {
        OwnProxy::named_by(&self.0)
    }

    /// The files that the user has told clients to trust, as absolute paths.
    pub(crate) fn ca_files(&self) -> Vec<PathBuf> {
        let files = TRUST_VARIABLES.iter().filter_map(|name| std::path::absolute(self.get(name)?).ok());
        let mut files: Vec<PathBuf> = files.filter(|file| file.is_file()).collect();
        files.sort();
        files.dedup();
        files
    }
}
