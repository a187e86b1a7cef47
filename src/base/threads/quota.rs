//! The processor time that Linux's control groups allow, as with `docker run --cpus`.
//!
//! The standard library reads this too, but aborts if it cannot allocate.

use std::fmt;
use std::fs::File;
use std::io::{Read, Write};

/// The standard library opens a path of this length without allocating.
const MAX_PATH_LEN: usize = 383;

/// How many cores the process may keep busy, if there is a limit.
pub(super) fn cores() -> Option<usize> {
    let mut text = [0; 4096];
    tightest("/sys/fs/cgroup", read(format_args!("/proc/self/cgroup"), &mut text)?)
}

/// Each line of `memberships` is `number:controllers:path`. Version 2 names no controllers.
fn tightest(mount: &str, memberships: &str) -> Option<usize> {
    let limits = memberships.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let limit = match controllers {
            "" => version_2_limit,
            _ if controllers.split(',').any(|name| name == "cpu") => version_1_limit,
            _ => return None,
        };
        std::iter::successors(Some(group), |group| Some(group.rsplit_once('/')?.0))
            .filter_map(|group| limit(mount, group))
            .min()
    });
    limits.min()
}

fn version_1_limit(mount: &str, group: &str) -> Option<usize> {
    let (mut quota, mut period) = ([0; 64], [0; 64]);
    ratio(
        read(format_args!("{mount}/cpu{group}/cpu.cfs_quota_us"), &mut quota)?,
        read(format_args!("{mount}/cpu{group}/cpu.cfs_period_us"), &mut period)?,
    )
}

fn version_2_limit(mount: &str, group: &str) -> Option<usize> {
    let mut text = [0; 64];
    let (quota, period) =
        read(format_args!("{mount}{group}/cpu.max"), &mut text)?.split_once(' ')?;
    ratio(quota, period)
}

/// Where there is no limit the quota is "max" or -1, and does not parse.
fn ratio(quota: &str, period: &str) -> Option<usize> {
    quota.trim().parse::<usize>().ok()?.checked_div(period.trim().parse().ok()?)
}

fn read<'a>(path: fmt::Arguments, text: &'a mut [u8]) -> Option<&'a str> {
    let mut name = [0; MAX_PATH_LEN];
    let mut unused = &mut name[..];
    unused.write_fmt(path).ok()?;
    let name_len = MAX_PATH_LEN - unused.len();
    let len = File::open(str::from_utf8(&name[..name_len]).ok()?).ok()?.read(text).ok()?;
    str::from_utf8(&text[..len]).ok()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::tightest;

    #[test]
    fn the_tightest_limit_of_a_group_and_its_ancestors_holds() {
        let mount = std::env::temp_dir().join(format!("tessera-quota-{}", std::process::id()));
        for (file, text) in [
            ("pod/cpu.max", "350000 100000\n"),
            ("pod/game/cpu.max", "800000 100000\n"),
            ("free/cpu.max", "max 100000\n"),
            ("cpu/cpu.cfs_quota_us", "-1\n"),
            ("cpu/cpu.cfs_period_us", "100000\n"),
            ("cpu/old/cpu.cfs_quota_us", "200000\n"),
            ("cpu/old/cpu.cfs_period_us", "100000\n"),
        ] {
            let file = mount.join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
        }
        let limit = |memberships: &str| tightest(mount.to_str().unwrap(), memberships);
        assert_eq!(limit("0::/pod/game\n"), Some(3));
        assert_eq!(limit("0::/free\n"), None);
        assert_eq!(limit("3:cpuset:/old\n2:cpu,cpuacct:/\n"), None);
        assert_eq!(limit("2:cpu,cpuacct:/old/unmounted\n0::/\n"), Some(2));
        assert_eq!(limit(&format!("0::/pod/{}\n", "x".repeat(500))), Some(3));
        fs::remove_dir_all(mount).unwrap();
    }
}
