//! After any corruption of a file, no wrong message is delivered, `check` reports the location, and
//! `salvage` reports the losses.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use fastrand::Rng;
use xamq::broker::{check_disk, salvage_disk};
use xamq::journal::MANIFEST;
use xamq::{CheckReport, Draft, ErrorKind, Mode, SalvageReport, Xid};

use crate::disk::{FaultKind, Files, SimulatedDisk};
use crate::open_store::{OpenStore, open_journal};
use crate::read_env_number;
use test_support::sample::{self, create_xid, parse_destination};

const MAX_RECORD_BYTES: u64 = 25_000;

type StoreContents = (BTreeMap<String, Vec<String>>, Vec<Xid>);

/// A valid store: several indexed segments, a batch that crosses a segment boundary, and a last
/// span without an index.
pub static VALID_STORE: LazyLock<Files> = LazyLock::new(|| {
    let disk = SimulatedDisk::new(0);
    let store = OpenStore::try_open(&disk, 2).unwrap();
    sample::populate_store(&store.connection);
    let session = store.connection.session(Mode::AutoAcknowledge).unwrap();
    let late = parse_destination("late");
    for text in ["acked".into(), "long".repeat(6000), "last".to_string()] {
        session.send(&late, &Draft::text(&text)).unwrap();
    }
    session.consumer(&late).unwrap().receive(None).unwrap();
    drop((session, store));
    disk.copy_files()
});

static VALID_CONTENTS: LazyLock<StoreContents> =
    LazyLock::new(|| read_contents(&SimulatedDisk::from_files(&VALID_STORE)).unwrap());

fn read_contents(disk: &SimulatedDisk) -> xamq::Result<StoreContents> {
    let store = OpenStore::try_open(disk, 0)?;
    let branches = store.connection.xa_recover().unwrap();
    Ok((sample::list_texts_by_destination(&store.connection)?, branches))
}

pub fn run_check(disk: &SimulatedDisk) -> xamq::Result<CheckReport> {
    check_disk(Arc::new(disk.clone()), &mut drop)
}

pub fn run_salvage(disk: &SimulatedDisk, target: &SimulatedDisk) -> xamq::Result<SalvageReport> {
    let target = || Ok(Arc::new(target.clone()) as _);
    salvage_disk(Arc::new(disk.clone()), target, &mut drop)
}

fn list_file_names(suffix: &str) -> Vec<&'static String> {
    VALID_STORE.keys().filter(|name| name.ends_with(suffix)).collect()
}

fn modify_valid_store(change: impl FnOnce(&mut Files)) -> Files {
    let mut files = VALID_STORE.clone();
    change(&mut files);
    files
}

fn flip_bit(name: &str, offset: usize) -> Files {
    modify_valid_store(|files| files.get_mut(name).unwrap()[offset] ^= 1 << (offset % 8))
}

/// Flips one bit in the first occurrence of `text` in the log. Returns the modified files, and the
/// name and offset of that occurrence.
pub fn corrupt_text(files: &Files, text: &str) -> (Files, String, u64) {
    let mut segments = files.iter().filter(|it| it.0.ends_with(".segment"));
    let found = segments.find_map(|(name, bytes)| {
        let mut windows = bytes.windows(text.len());
        Some((name, windows.position(|it| it == text.as_bytes())?))
    });
    let ((name, offset), mut files) = (found.unwrap(), files.clone());
    files.get_mut(name).unwrap()[offset] ^= 1;
    (files, name.clone(), offset as u64)
}

/// Asserts the guarantees of open, check and salvage for the possibly corrupt `files`.
fn verify_corruption_handling(files: &Files) -> (CheckReport, SalvageReport) {
    let (disk, target) = (SimulatedDisk::from_files(files), SimulatedDisk::new(0));
    let (checked, salvaged) = (run_check(&disk).unwrap(), run_salvage(&disk, &target).unwrap());
    assert_eq!(checked.faults, salvaged.faults);
    assert!(disk.copy_files() == *files, "check or salvage modified the source files");
    if OpenStore::try_open(&disk, 0).is_err() {
        assert!(disk.copy_files() == *files, "a failed open modified the files");
    }
    match read_contents(&disk) {
        Ok(contents) => {
            assert!(contents == *VALID_CONTENTS, "the store opened with wrong contents")
        }
        Err(error) => {
            assert_eq!(error.kind(), ErrorKind::Damaged, "{error}");
            assert!(error.to_string().contains("\" at offset "), "{error}");
            assert!(
                !checked.faults.is_empty(),
                "`check` reported no fault, but reading failed: {error}"
            );
        }
    }

    assert_eq!(run_check(&target).unwrap().faults, []);
    let (kept, branches) = read_contents(&target).unwrap();
    let kept_count = kept.values().flatten().count();
    assert_eq!(kept_count as u64, salvaged.kept_messages);
    for (name, texts) in &kept {
        let original = VALID_CONTENTS.0.get(name).map_or(&[][..], |texts| texts);
        let (expected, extra): (Vec<_>, Vec<_>) =
            texts.iter().partition(|it| original.contains(it));
        assert!(original.iter().filter(|it| texts.contains(it)).eq(expected));
        let mut warnings = salvaged.may_reappear.iter();
        let reappear_count = warnings.find(|it| it.0.as_str() == name).map_or(0, |it| it.1);
        assert!(
            extra.len() as u64 <= reappear_count,
            "{name} has {extra:?}, but only {reappear_count} may reappear"
        );
    }
    if salvaged.lost_records.is_empty() {
        let lost = salvaged.lost_messages.iter();
        let lost_count = lost.filter(|lost| lost.branch.is_none()).count();
        let original_count = VALID_CONTENTS.0.values().flatten().count();
        assert_eq!((kept_count + lost_count, &branches), (original_count, &VALID_CONTENTS.1));
        assert_eq!(salvaged.kept_subscriptions, 1);
    }
    (checked, salvaged)
}

/// With `XAMQ_FLIP_EVERY=1`, tests every byte that is not padding or filler.
#[test]
fn bit_flip_is_reported_or_has_no_effect() {
    let (mut random, sampling_interval) =
        (Rng::with_seed(1), read_env_number("XAMQ_FLIP_EVERY", 12));
    for (name, bytes) in &*VALID_STORE {
        for (offset, byte) in bytes.iter().enumerate() {
            let is_filler = *byte == 0 || b"long".contains(byte);
            if random.u64(..sampling_interval * if is_filler { 500 } else { 1 }) > 0 {
                continue;
            }
            println!("{name} at {offset}");
            let (checked, _) = verify_corruption_handling(&flip_bit(name, offset));
            if *byte != 0 && name.ends_with(".segment") {
                let fault = &checked.faults[0];
                // A fault reports the start of its record, which may be in the previous segment.
                let to_position =
                    |file: &str, offset| u64::from_str_radix(&file[..16], 16).unwrap() + offset;
                let (found, flipped) =
                    (to_position(&fault.file, fault.offset), to_position(name, offset as u64));
                assert!((found..found + MAX_RECORD_BYTES).contains(&flipped), "{fault}");
            } else if *byte != 0 && (name.ends_with(".summary") || name == MANIFEST) {
                assert_eq!((&checked.repairable[0].file, checked.faults.len()), (name, 0));
            }
        }
    }
}

#[test]
fn truncated_segment_fails_open_and_is_reported() {
    for name in list_file_names(".segment") {
        let size = VALID_STORE[name].len();
        for kept in [0, 20, 4096, 4200, size / 2, size - 4096, size - 1] {
            let files = modify_valid_store(|files| files.get_mut(name).unwrap().truncate(kept));
            assert!(read_contents(&SimulatedDisk::from_files(&files)).is_err());
            assert_eq!(verify_corruption_handling(&files).0.faults[0].file, *name);
        }
    }
}

#[test]
fn missing_segment_fails_open_and_is_reported() {
    for (index, name) in list_file_names(".segment").into_iter().enumerate() {
        for keeps_indexes in [true, false] {
            let mut files = modify_valid_store(|files| drop(files.remove(name)));
            files.retain(|name, _| keeps_indexes || !name.ends_with(".summary"));
            assert!(read_contents(&SimulatedDisk::from_files(&files)).is_err());
            let fault = verify_corruption_handling(&files).0.faults[0].to_string();
            let expected = if index == 0 { "follows a segment that is missing" } else { name };
            assert!(fault.contains(expected), "{fault}");
        }
    }
}

#[test]
fn missing_manifest_fails_open_and_salvage_loses_nothing() {
    for files in [
        modify_valid_store(|files| drop(files.remove(MANIFEST))),
        modify_valid_store(|files| files.get_mut(MANIFEST).unwrap().fill(0)),
    ] {
        assert!(read_contents(&SimulatedDisk::from_files(&files)).is_err());
        let (checked, salvaged) = verify_corruption_handling(&files);
        assert_eq!(checked.faults[0].file, MANIFEST);
        assert!(salvaged.lost_records.is_empty() && salvaged.lost_messages.is_empty());
    }
}

#[test]
fn recovery_rebuilds_corrupt_or_missing_segment_index() {
    assert!(list_file_names(".summary").len() > 2);
    for name in list_file_names(".summary") {
        for files in [flip_bit(name, 50), modify_valid_store(|files| drop(files.remove(name)))] {
            let disk = SimulatedDisk::from_files(&files);
            assert!(read_contents(&disk).unwrap() == *VALID_CONTENTS);
            assert_eq!(disk.copy_files()[name], VALID_STORE[name]);
        }
    }
}

#[test]
fn recovery_repairs_corrupt_manifest_copy() {
    for offset in [9, 30, 4096 + 30] {
        let disk = SimulatedDisk::from_files(&flip_bit(MANIFEST, offset));
        read_contents(&disk).unwrap();
        assert_eq!(disk.copy_files()[MANIFEST], VALID_STORE[MANIFEST]);
    }
}

#[test]
fn journal_reports_format_version_of_manifest() {
    let (journal, _) = open_journal(&SimulatedDisk::from_files(&VALID_STORE));
    assert_eq!(
        VALID_STORE[MANIFEST][8..12],
        journal.get_file_header().format_version.to_le_bytes()
    );
}

#[test]
fn newer_format_in_either_manifest_copy_is_rejected_without_changes() {
    for offset in [0, 4096] {
        let files = modify_valid_store(|files| {
            let copy = &mut files.get_mut(MANIFEST).unwrap()[offset..];
            copy[8] = 2;
            let sum = crc_fast::crc32_iscsi(&copy[..52]);
            copy[52..56].copy_from_slice(&sum.to_le_bytes());
        });
        let (disk, target) = (SimulatedDisk::from_files(&files), SimulatedDisk::new(0));
        for error in
            [read_contents(&disk).err(), run_check(&disk).err(), run_salvage(&disk, &target).err()]
        {
            let error = error.unwrap();
            assert_eq!(error.kind(), ErrorKind::Unsupported);
            assert!(error.to_string().contains("format version 2"));
        }
        assert!(disk.copy_files() == files && target.copy_files().is_empty());
    }
}

#[test]
fn salvage_loses_only_corrupt_message() {
    for (text, name) in [("queued", "orders"), ("last", "late")] {
        let (files, file, offset) = corrupt_text(&VALID_STORE, text);
        let salvaged = verify_corruption_handling(&files).1;
        let [lost] = &salvaged.lost_messages[..] else {
            panic!("expected one lost message, got {salvaged:?}");
        };
        assert_eq!((&lost.destination, &lost.branch), (&parse_destination(name), &None));
        assert!(lost.file == file && (lost.offset..lost.offset + 200).contains(&offset));
        assert_eq!(salvaged.lost_records, []);
    }
}

#[test]
fn salvage_keeps_prepared_branch_with_corrupt_message() {
    let (files, ..) = corrupt_text(&VALID_STORE, "replies\0\0\0\0prepared");
    let salvaged = verify_corruption_handling(&files).1;
    assert_eq!(salvaged.lost_messages[0].branch, Some(create_xid("prepared")));
    assert_eq!(salvaged.kept_branches, 2);
}

#[test]
fn salvage_reports_messages_that_lost_acknowledgement_may_restore() {
    let mut files = modify_valid_store(|files| files.retain(|name, _| !name.ends_with(".summary")));
    let segments = files.iter_mut().filter(|it| it.0.ends_with(".segment"));
    let blocks = segments.flat_map(|(_, bytes)| bytes.chunks_mut(4096).skip(1));
    blocks.rev().find(|block| block[8] != 0).unwrap().fill(0);
    let salvaged = verify_corruption_handling(&files).1;
    assert_eq!(salvaged.lost_records.len(), 1);
    assert!(salvaged.may_reappear.contains(&(parse_destination("late"), 3)));
    assert_eq!(salvaged.doubtful_branches, VALID_CONTENTS.1);
}

/// Crashes `copy` at each I/O operation in turn and after the last, with a power failure. Asserts
/// that the target then has the `expected` contents, is empty, or fails to open.
fn assert_copy_is_atomic(expected: &StoreContents, copy: impl Fn(&SimulatedDisk) -> bool) {
    let mut success_count = 0;
    for operation_count in 0.. {
        let target = SimulatedDisk::new(operation_count.into());
        target.schedule_fault(FaultKind::Crash, None, operation_count);
        let finished = copy(&target);
        target.restart(true);
        match read_contents(&target) {
            Ok(contents) => assert!(
                contents == *expected || (!finished && contents == StoreContents::default())
            ),
            Err(error) => assert!(!finished && error.kind() == ErrorKind::Damaged),
        }
        success_count += u32::from(finished);
        if success_count == 10 {
            return;
        }
    }
}

#[test]
fn interrupted_salvage_is_complete_or_fails_open() {
    let source = SimulatedDisk::new(0);
    let store = OpenStore::new(&source);
    let session = store.connection.session(Mode::AutoAcknowledge).unwrap();
    // The total size exceeds what salvage copies in one batch.
    for text in (0..12).map(|number: u8| char::from(b'a' + number).to_string().repeat(100_000)) {
        session.send(&parse_destination("bulk"), &Draft::text(&text)).unwrap();
    }
    drop((session, store));
    assert_copy_is_atomic(&read_contents(&source).unwrap(), |target| {
        run_salvage(&source, target).is_ok()
    });
}

#[test]
fn interrupted_backup_is_complete_or_fails_open() {
    let source = OpenStore::new(&SimulatedDisk::from_files(&VALID_STORE));
    assert_copy_is_atomic(&VALID_CONTENTS, |target| source.broker.write_backup(target).is_ok());
}
