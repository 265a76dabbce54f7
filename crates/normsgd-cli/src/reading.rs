//! The flags that say how to read a data file.

use normsgd_io::ReadOptions;

#[derive(clap::Args)]
#[command(next_help_heading = "Reading")]
pub struct FileFlags {
    /// The text's encoding, such as windows-1252 [default: UTF-8, or what a byte-order mark says]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
}

impl FileFlags {
    pub fn options(&self, threads: Option<usize>) -> ReadOptions {
        ReadOptions { encoding: self.encoding.clone(), threads, ..ReadOptions::default() }
    }
}
