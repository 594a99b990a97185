//! Notices a store that lives inside a container, where no other container sees it and it ends with the container.

use std::path::Path;

use tidegate::Store;

use super::finding::{Check, Finding};
use crate::local::store_identity::folder_of;
use crate::settings::variable;

/// `None` outside a container, and for a store that is not a folder.
pub(super) fn check(store: &Store) -> Option<Finding> {
    let folder = folder_of(store).filter(|_| is_in_container())?;
    let real = folder.ancestors().find_map(|path| path.canonicalize().ok())?;
    let mounts = crate::os::process::mounts()?;
    Some(match place_of(&real, &mounts)? {
        Place::Volume => Finding::ok(Check::Container, "This is a container, and the store is on a volume."),
        place => Finding::warning(
            Check::Container,
            format!(
                "This is a container, and the store is {}. Bots in other containers do not share its budget, and its bans \
                 and lost orders are forgotten when the container is replaced.",
                if place == Place::AnonymousVolume {
                    "on a volume that only it has"
                } else {
                    "private to it"
                }
            ),
            format!(
                "Mount one named volume at {} in every bot's container, or give them all a Redis store.",
                folder.display()
            ),
        ),
    })
}

/// Docker and Podman leave a file. Kubernetes, LXC and systemd set a variable.
fn is_in_container() -> bool {
    ["/.dockerenv", "/run/.containerenv"].iter().any(|file| Path::new(file).exists())
        || ["KUBERNETES_SERVICE_HOST", "container"].into_iter().any(|name| variable(name).is_some())
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    /// The container's own layer, or a file system in memory that was made for it.
    Private,
    /// One that was made for this container or pod, as an image's `VOLUME` is.
    AnonymousVolume,
    Volume,
}

/// `mounts` is in the form of `/proc/self/mountinfo`.
fn place_of(folder: &Path, mounts: &str) -> Option<Place> {
    let parse = |line: &str| {
        let (fields, rest) = line.split_once(" - ")?;
        let mut fields = fields.split(' ').skip(3);
        let (source, point) = (fields.next()?, fields.next()?.replace("\\040", " "));
        let is_anonymous = source.contains("kubernetes.io~empty-dir")
            || source.split_once("/volumes/").is_some_and(|(_, rest)| is_generated_name(rest));
        let place = match (point.as_str(), source, rest.split(' ').next()?) {
            ("/", ..) | (_, "/", "tmpfs") => Place::Private,
            _ if is_anonymous => Place::AnonymousVolume,
            _ => Place::Volume,
        };
        folder.starts_with(&point).then_some((point.len(), place))
    };
    // Of the mounts at one point, the last hides the others, and that is the one which `max_by_key` returns.
    mounts.lines().filter_map(parse).max_by_key(|(length, _)| *length).map(|(_, place)| place)
}

fn is_generated_name(path: &str) -> bool {
    path.split('/')
        .next()
        .is_some_and(|name| name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_folder_on_a_volume_with_a_name_is_shared() {
        let mounts = format!(
            "1 0 0:50 / / rw master:1 - overlay overlay rw\n\
             2 1 8:1 /var/lib/docker/volumes/fleet/_data /state rw - ext4 /dev/sda1 rw\n\
             3 1 8:1 /home/me /my\\040bots rw - ext4 /dev/sda1 rw\n\
             4 1 8:1 /var/lib/docker/volumes/{}/_data /data rw - ext4 /dev/sda1 rw\n\
             5 2 0:60 / /state/scratch rw - tmpfs tmpfs rw\n\
             6 1 0:25 /bots /memory rw - tmpfs tmpfs rw\n\
             nonsense",
            "ab".repeat(32)
        );
        for (folder, place) in [
            ("/root/.local/state", Place::Private),
            ("/statement", Place::Private),
            ("/state/scratch/store", Place::Private),
            ("/data", Place::AnonymousVolume),
            ("/state/store", Place::Volume),
            ("/my bots/store", Place::Volume),
            ("/memory", Place::Volume),
        ] {
            assert_eq!(place_of(Path::new(folder), &mounts), Some(place), "{folder}");
        }
    }
}
