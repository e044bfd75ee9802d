use std::fs;
use std::path::Path;

use sain_core::{Column, Result, Table};
use sain_index::{Repository, write_output};

use crate::stored::stored;

fn write_page(path: &Path) -> Result<()> {
    write_output(path, b"<p>new</p>", "a page", |old| old.starts_with(b"<p>"))
}

#[test]
fn an_output_replaces_only_a_file_of_its_own_kind() {
    let (folder, repository) =
        stored(&Repository::new(&Table::new([Column::numeric("age", [40.0])]).unwrap()).unwrap());
    for (old, is_replaced) in [("<p>old</p>", true), ("", true), ("age\n40\n", false)] {
        let path = folder.path().join("out");
        fs::write(&path, old).unwrap();
        assert_eq!(write_page(&path).is_ok(), is_replaced);
        assert_eq!(fs::read_to_string(&path).unwrap(), if is_replaced { "<p>new</p>" } else { old });
    }
    for name in ["manifest", "lock", "page.html", ""] {
        assert!(write_page(&repository.join(name)).is_err(), "{name}");
    }
    let opened = Repository::open(&repository).unwrap();
    assert!(
        opened.save(repository.join("inner.sain")).is_err() && repository.read_dir().unwrap().count() == 3
    );
}

#[test]
fn the_next_write_removes_what_a_killed_one_left() {
    let folder = tempfile::tempdir().unwrap();
    let [left, others] =
        [".page.html.4242-0.partial", ".notes.4242-0.partial"].map(|name| folder.path().join(name));
    [&left, &others].iter().for_each(|path| fs::write(path, "<p>half").unwrap());
    write_page(&folder.path().join("page.html")).unwrap();
    assert!(!left.exists() && others.exists());
}

#[cfg(unix)]
#[test]
fn a_symbolic_links_target_is_written() {
    let folder = tempfile::tempdir().unwrap();
    let [link, target] = ["link.html", "target.html"].map(|name| folder.path().join(name));
    std::os::unix::fs::symlink("target.html", &link).unwrap();
    for _ in 0..2 {
        write_page(&link).unwrap();
        assert!(link.is_symlink() && fs::read(&target).unwrap() == b"<p>new</p>");
    }
}
