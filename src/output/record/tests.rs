//! Tests of the record, with jobs that are killed and resumed.

use super::{FileRecord, RecordPosition};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

impl FileRecord {
    /// An open record, with its output folder.
    pub fn for_test() -> (TempDir, Self) {
        let folder = tempfile::tempdir().unwrap();
        let record = next_job(folder.path());
        (folder, record)
    }
}

/// The record as a job finds it after the one before has been killed.
fn next_job(folder: &Path) -> FileRecord {
    let record = FileRecord::load(folder, folder).unwrap();
    record.open().unwrap();
    record.rewound()
}

fn resumed(folder: &TempDir, position: &RecordPosition, has_changed: bool) -> FileRecord {
    let record = next_job(folder.path());
    record.rewind(position, has_changed).unwrap();
    record
}

fn append(record: &FileRecord, path: &Path, step: u64, text: &str) {
    let mut file = record.append(path).unwrap();
    file.set_step(step);
    file.write_all(text.as_bytes()).unwrap();
}

fn text(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

/// A shared file with a line from before a checkpoint, and one from after it.
fn shared_file() -> (TempDir, PathBuf, RecordPosition) {
    let (folder, record) = FileRecord::for_test();
    let path = folder.path().join("results.txt");
    fs::write(&path, "title\n").unwrap();
    append(&record, &path, 10, "ours at 10\n");
    let position = record.end_epoch(3).unwrap();
    append(&record, &path, 20, "ours at 20\n");
    (folder, path, position)
}

#[test]
fn an_append_that_is_torn_anywhere_is_taken_back() {
    for length in "title\nours at 10\n".len()..="title\nours at 10\nours at 20\n".len() {
        let (folder, path, position) = shared_file();
        fs::File::options().write(true).open(&path).unwrap().set_len(length as u64).unwrap();
        resumed(&folder, &position, false);
        assert_eq!(text(&path), "title\nours at 10\n");
        assert!(!folder.path().join("previous-1").exists());
    }
}

#[test]
fn a_line_of_another_job_in_the_place_of_an_announced_one_stays() {
    for theirs in ["theirs\n", "theirs, 20\n", "theirs, and much longer\n"] {
        let (folder, path, position) = shared_file();
        fs::write(&path, format!("title\nours at 10\n{theirs}")).unwrap();
        append(&resumed(&folder, &position, false), &path, 20, "ours at 20\n");
        assert_eq!(text(&path), format!("title\nours at 10\n{theirs}ours at 20\n"));
    }
}

#[test]
fn an_append_that_was_never_made_casts_no_doubt_on_those_before_it() {
    let (folder, path, position) = shared_file();
    let record = resumed(&folder, &position, false);
    [(20, "ours at 20\n"), (30, "ours at 30\n")].iter().for_each(|&(step, line)| append(&record, &path, step, line));
    fs::write(&path, "title\nours at 10\nours at 20\ntheirs, and longer\n").unwrap();
    let record = resumed(&folder, &position, false);
    [(20, "ours at 20\n"), (30, "ours at 30\n")].iter().for_each(|&(step, line)| append(&record, &path, step, line));
    assert_eq!(text(&path), "title\nours at 10\nours at 20\ntheirs, and longer\nours at 30\n");
}

#[test]
fn appends_that_others_follow_are_not_made_twice_however_often_the_run_resumes() {
    let (folder, path, position) = shared_file();
    fs::File::options().append(true).open(&path).unwrap().write_all(b"theirs\n").unwrap();
    for _ in 0..3 {
        let record = resumed(&folder, &position, false);
        append(&record, &path, 20, "ours at 20\n");
        append(&record, &path, 20, "more at 20\n");
        assert_eq!(text(&path), "title\nours at 10\nours at 20\ntheirs\nmore at 20\n");
    }
    append(&resumed(&folder, &position, true), &path, 20, "changed at 20\n");
    assert_eq!(text(&path), "title\nours at 10\nours at 20\ntheirs\nchanged at 20\n");
    assert_eq!(text(folder.path().join("previous-1/results.txt.tail")), "more at 20\n");
}

#[test]
fn a_replaced_file_comes_back_as_each_checkpoint_had_it() {
    let (folder, record) = FileRecord::for_test();
    let path = folder.path().join("state");
    let write = |number: usize| {
        record.write(&path, "passing").unwrap();
        record.create(&path, 0).unwrap().write_all(number.to_string().as_bytes()).unwrap();
        record.end_epoch(3).unwrap()
    };
    let positions: Vec<_> = (0..6).map(write).collect();
    record.write(&path, "last").unwrap();
    assert_eq!(fs::read_dir(folder.path().join(".record/replaced")).unwrap().count(), 4);
    for number in [5, 4, 3] {
        resumed(&folder, &positions[number], false);
        assert_eq!(text(&path), number.to_string());
    }
    assert!(!folder.path().join("previous-1").exists());
}

#[test]
fn only_the_runs_own_bytes_are_removed_or_cut() {
    let (folder, record) = FileRecord::for_test();
    let path = |name: &str| folder.path().join(name);
    for name in ["own", "edited", "longer", "cut"] {
        record.write(&path(name), "12345").unwrap();
    }
    for (name, content) in [("edited", "12045"), ("longer", "123456"), ("cut", "123456"), ("foreign", "12345")] {
        fs::write(path(name), content).unwrap();
    }
    let record = next_job(folder.path());
    ["own", "edited", "longer"].iter().for_each(|name| record.remove(&path(name)).unwrap());
    record.cut(&path("cut"), 2, false).unwrap();
    record.create(&path("foreign"), 0).unwrap();
    let kept = ["edited", "longer", "cut.tail", "foreign"].map(|name| text(path("previous-1").join(name)));
    assert_eq!(kept, ["12045", "123456", "3456", "12345"]);
    assert!(!path("own").exists() && !path("previous-1/own").exists());
}

#[test]
fn a_journal_that_ends_anywhere_is_read_up_to_there() {
    let (folder, path, _) = shared_file();
    let journal = folder.path().join(crate::output::names::RECORD);
    let whole = fs::read(&journal).unwrap();
    for length in 0..whole.len() {
        fs::write(&journal, [&whole[..length], b"\0\0"].concat()).unwrap();
        let record = FileRecord::load(folder.path(), folder.path()).unwrap();
        let lines = whole[..length].iter().filter(|&&byte| byte == b'\n').count();
        assert_eq!(record.knows(&path), lines >= 2);
    }
}
