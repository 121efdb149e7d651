//! Reading `/proc` and `/sys`, under a root that tests can replace.

use crate::error::{self, Explain};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

#[derive(Clone)]
pub struct Root(PathBuf);

impl Root {
    pub fn system() -> Self {
        Self("/".into())
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.join(path)
    }

    /// Another tree in place of `/`.
    pub fn at(folder: PathBuf) -> Self {
        Self(folder)
    }

    pub fn text(&self, path: &str) -> Option<String> {
        let bytes = std::fs::read(self.0.join(path)).ok()?;
        Some(String::from_utf8_lossy(&bytes).trim().to_owned())
    }

    pub fn number<T: FromStr>(&self, path: &str) -> Option<T> {
        self.text(path)?.parse().ok()
    }

    pub fn chosen(&self, path: &str) -> Option<String> {
        chosen(&self.text(path)?)
    }

    /// A line of this process's status.
    pub fn status(&self, key: &str) -> Option<String> {
        field(&self.text("proc/self/status")?, key).map(String::from)
    }

    /// One CPU's part of `/proc/cpuinfo`, or else the first. The rest is slow to produce on a large
    /// machine.
    pub fn cpuinfo(&self, cpu: usize) -> Option<String> {
        let file = BufReader::new(self.open("proc/cpuinfo")?);
        let mut first = None;
        let mut paragraph = String::new();
        for line in file.lines().map_while(Result::ok).chain([String::new()]) {
            if !line.is_empty() {
                paragraph += &(line + "\n");
                continue;
            }
            if field(&paragraph, "processor") == Some(&cpu.to_string()) {
                return Some(paragraph);
            }
            first = first.or(Some(std::mem::take(&mut paragraph)));
        }
        first
    }

    pub fn open(&self, path: &str) -> Option<std::fs::File> {
        std::fs::File::open(self.0.join(path)).ok()
    }

    pub fn names_in(&self, folder: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.0.join(folder))
            .into_iter()
            .flatten()
            .flatten();
        entries
            .map(|entry| entry.file_name().to_string_lossy().into_owned())
            .collect()
    }

    /// A file under `/sys/devices/system/cpu`.
    pub fn cpu_text(&self, path: &str) -> Option<String> {
        self.text(&format!("sys/devices/system/cpu/{path}"))
    }

    pub fn cpu_list(&self, path: &str) -> Option<Vec<usize>> {
        crate::system::cpus::parse_list(&self.cpu_text(path)?)
    }

    /// A text of `-> TARGET` makes a link.
    #[cfg(test)]
    pub fn fake(
        files: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> (tempfile::TempDir, Self) {
        let folder = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = folder.path().join(path.as_ref());
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            match text.as_ref().strip_prefix("-> ") {
                Some(target) => std::os::unix::fs::symlink(target, path).unwrap(),
                None => std::fs::write(path, text.as_ref()).unwrap(),
            }
        }
        let root = Self(folder.path().into());
        (folder, root)
    }
}

/// The value on the line `key: value` or `key value`.
pub fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.lines().find_map(|line| {
        let (name, value) = line.split_once(':').or_else(|| line.split_once(' '))?;
        (name.trim() == key).then(|| value.trim())
    })
}

/// The one in brackets, of the choices that a file lists.
pub fn chosen(choices: &str) -> Option<String> {
    choices.split(['[', ']', '(', ')']).nth(1).map(String::from)
}

/// The name of the file system that holds a folder.
pub fn file_system(folder: &Path) -> error::Result<String> {
    let magic = rustix::fs::statfs(folder)
        .or_unsupported("read the folder's file system")?
        .f_type as u32;
    let name = match magic {
        0xef53 => "ext4",
        0x5846_5342 => "xfs",
        0x9123_683e => "btrfs",
        0x2fc1_2fc1 => "zfs",
        0xf2f5_2010 => "f2fs",
        0x0102_1994 => "tmpfs",
        0x8584_58f6 => "ramfs",
        0x794c_7630 => "overlay",
        0x6969 => "nfs",
        0x6573_5546 => "fuse",
        0x0102_1997 => "9p",
        _ => return Ok(format!("type {magic:#x}")),
    };
    Ok(name.into())
}

/// Whether two paths name one file, even through a link, or before the file exists.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    let place = |path: &Path| {
        Some((
            identity(&path.with_file_name("."))?,
            path.file_name()?.to_owned(),
        ))
    };
    identity(a).is_some_and(|file| Some(file) == identity(b))
        || place(a).is_some_and(|file| Some(file) == place(b))
}
