//! An initramfs: a cpio archive in the "newc" format.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

const FOLDER: u32 = 0o040_755;
const PROGRAM: u32 = 0o100_755;

pub struct Archive {
    output: File,
    written: BTreeSet<PathBuf>,
}

impl Archive {
    pub fn new(output: File) -> Self {
        Self {
            output,
            written: BTreeSet::new(),
        }
    }

    fn entry(&mut self, path: &Path, mode: u32, contents: &[u8]) -> io::Result<()> {
        if !self.written.insert(path.into()) {
            return Ok(());
        }

        let name = path
            .strip_prefix("/")
            .unwrap_or(path)
            .as_os_str()
            .as_encoded_bytes();
        let inode = self.written.len();
        // Then come the owner, the group, the links and the time; and after the size, four device
        // numbers.
        let fields = [
            inode,
            mode as usize,
            0,
            0,
            1,
            0,
            contents.len(),
            0,
            0,
            0,
            0,
            name.len() + 1,
            0,
        ];
        let header = format!(
            "070701{}",
            fields.map(|field| format!("{field:08x}")).concat()
        );

        for part in [&[header.as_bytes(), name, &[0]].concat(), contents] {
            self.output.write_all(part)?;
            self.output
                .write_all(&[0; 3][..part.len().next_multiple_of(4) - part.len()])?;
        }
        Ok(())
    }

    pub fn folder(&mut self, path: &Path) -> io::Result<()> {
        let Some(parent) = path.parent() else {
            return Ok(());
        };
        self.folder(parent)?;
        self.entry(path, FOLDER, &[])
    }

    pub fn copy(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        self.folder(to.parent().unwrap_or(to))?;
        self.entry(to, PROGRAM, &std::fs::read(from)?)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.entry(Path::new("TRAILER!!!"), 0, &[])
    }
}
