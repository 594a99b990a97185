//! Installs the files that Python and Node load at start-up. They attach the ccxt hook, and bring along the clients that
//! ignore the proxy variables.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::environment::{Environment, Variables};
use crate::local::user_folder::{self, Readers};

/// Pairs each path in the shims' folder with the text of that file.
macro_rules! embed {
    ($($path:literal,)*) => { &[$(($path, include_str!(concat!("../../shims/", $path)))),*] };
}

const NODE_SHIM: &str = "proxy.cjs";
const FILES: &[(&str, &str)] = embed![
    "proxy.cjs",
    "sitecustomize.py",
    "_tidegate_proxy/__init__.py",
    "_tidegate_proxy/patch_aiohttp.py",
    "_tidegate_proxy/patch_dotenv.py",
    "_tidegate_proxy/patch_httpx.py",
    "_tidegate_proxy/patch_os.py",
    "_tidegate_proxy/patch_proactor.py",
    "_tidegate_proxy/patch_requests.py",
    "_tidegate_proxy/patch_socket.py",
    "_tidegate_proxy/patch_ssl.py",
    "_tidegate_proxy/patch_urllib.py",
    "_tidegate_proxy/proxy.py",
    "_tidegate_proxy/system.py",
    "_tidegate_proxy/trust.py",
    "_tidegate_proxy/variables.py",
];

/// Returns the subfolder of `parent` that has them. It is named by a hash of the files, so that different versions of
/// Tidegate do not overwrite each other's.
pub(crate) fn install(parent: &Path) -> io::Result<PathBuf> {
    let hash = FILES.iter().fold(0, |hash, (_, text)| xxh3_64_with_seed(text.as_bytes(), hash));
    let folder = PathBuf::from(format!("{hash:016x}"));
    for (name, text) in FILES {
        let file = parent.join(&folder).join(name);
        if fs::read_to_string(&file).ok().as_deref() != Some(text) {
            file.parent().map(|folder| user_folder::make_folder(folder, Readers::All)).transpose()?;
            user_folder::write(&file, text)?;
        }
    }
    Ok(folder)
}

/// The variables that make Python and Node load the shims in `folder`, before anything of the user's.
pub(crate) fn variables(folder: &Path, user: &Environment) -> io::Result<Variables> {
    let users_path = user.get("PYTHONPATH").into_iter().flat_map(std::env::split_paths);
    let path = [folder.to_owned()].into_iter().chain(users_path.filter(|other| other != folder));
    let quoted = super::inside(folder, NODE_SHIM).to_string_lossy().replace('\\', r"\\").replace('"', "\\\"");
    let (require, users_options) =
        (format!("--require \"{quoted}\""), user.text("NODE_OPTIONS").unwrap_or_default());
    let options = format!("{require} {}", users_options.replace(&require, "").trim());
    Ok(Variables::from([
        ("PYTHONPATH", std::env::join_paths(path).map_err(io::Error::other)?),
        // The package's `tidegate.pth` reads this, in case a launcher replaces PYTHONPATH.
        ("TIDEGATE_SHIMS", folder.into()),
        ("NODE_OPTIONS", OsString::from(options.trim_end())),
    ]))
}
