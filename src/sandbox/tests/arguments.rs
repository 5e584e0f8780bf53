//! The conversion of a plan to bubblewrap's options.

use std::path::Path;

use super::support::{CWD, create_plan, deny_reads};
use crate::sandbox::arguments::BubblewrapOptions;
use crate::sandbox::request::Origin::*;

#[test]
fn orders_pins_mounts_and_remounts() {
    let plan = create_plan(&[
        ("/srv/app/a/.env", ReadProtected),
        ("/srv/app/secrets/", deny_reads()),
        ("/srv/app/.git/", WriteProtected),
        ("/srv/", DenyRead),
        ("/dev/", Private),
        ("/proc/", Private),
        ("/tmp/", Private),
    ]);
    let options =
        BubblewrapOptions::from_plan(&plan, Path::new(CWD), &[("NAME".to_owned(), "--value".to_owned())].into());
    let expected = "--unshare-user --unshare-pid --unshare-ipc --cap-drop ALL --info-fd 4 --ro-bind / / \
        --ro-bind /srv/app/a /srv/app/a --dev /dev --proc /proc --perms 0555 --tmpfs /srv --bind /srv/app /srv/app \
        --ro-bind /srv/app/.git /srv/app/.git --perms 0000 --ro-bind-data 5 /srv/app/a/.env \
        --perms 0000 --tmpfs /srv/app/secrets --tmpfs /tmp --remount-ro /srv --remount-ro /srv/app/secrets \
        --chdir /srv/app --setenv NAME --value ";
    assert_eq!(String::from_utf8(options.to_bytes()).unwrap(), expected.replace(' ', "\0"));
    assert_eq!(options.mask_descriptor_count, 1);
}
