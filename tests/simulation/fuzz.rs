//! Fuzzes the decoders with malformed data that has valid checksums. Any result is accepted except
//! a panic or an excessive allocation.

use fastrand::Rng;
use xamq::Message;
use xamq::journal::{Blob, MANIFEST, Record, WriteClass};
use xamq::xa::Phases;

use crate::corruption::{VALID_STORE, run_check, run_salvage};
use crate::disk::{Files, SimulatedDisk};
use crate::open_store::{OpenStore, open_journal};
use crate::read_env_number;
use test_support::child::run_with_memory_limit;
use test_support::sample;

const MEMORY_LIMIT_BYTES: u64 = 128 << 20;
const HUGE_VARINTS: [&[u8]; 3] =
    [b"\xff\xff\xff\x7f", b"\xff\xff\xff\xff\x0f", b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"];

fn mutate_bytes(random: &mut Rng, bytes: &mut Vec<u8>) {
    for _ in 0..random.u8(1..3) {
        let start = random.usize(..=bytes.len());
        let range = start..bytes.len().min(start + random.usize(..3));
        let replacement = match random.u8(..6) {
            0 => random.choice(HUGE_VARINTS).unwrap().into(),
            1 => Vec::new(),
            2 => bytes[random.usize(..=start)..start].into(),
            3 => range.clone().map(|_| random.u8(..12)).collect(),
            _ => range.clone().map(|_| random.u8(..)).collect(),
        };
        bytes.splice(range, replacement);
    }
}

fn append_checksum(salt: &[u8], bytes: &mut Vec<u8>) {
    let sum = crc_fast::crc32_iscsi(&[salt, bytes].concat());
    bytes.extend(sum.to_le_bytes());
}

/// Replaces the little-endian `u64` in `field` with a nearby or an extreme value.
fn mutate_u64(random: &mut Rng, field: &mut [u8]) {
    let old = u64::from_le_bytes(field.try_into().unwrap());
    let (step, large) = (random.i64(-8..8), 1 << random.u8(12..64));
    let choices = [
        old.wrapping_add_signed(step),
        old.wrapping_add_signed(step * 4096),
        large,
        u64::MAX - 4095,
    ];
    field.copy_from_slice(&random.choice(choices).unwrap().to_le_bytes());
}

/// Runs check, salvage and recovery on `disk`, and returns whether the store opened.
fn exercise_store(disk: &SimulatedDisk) -> bool {
    let target = SimulatedDisk::new(0);
    run_check(disk).unwrap();
    run_salvage(disk, &target).unwrap();
    sample::list_texts_by_destination(&OpenStore::new(&target).connection).unwrap();
    let Ok(store) = OpenStore::try_open(disk, 2) else {
        return false;
    };
    let _ = sample::list_texts_by_destination(&store.connection);
    for xid in store.connection.xa_recover().unwrap() {
        let _ = store.connection.xa_commit(&xid, Phases::Two);
    }
    let _ = (store.broker.run_tick(), store.broker.run_maintenance());
    true
}

fn fuzz_store(test: &str, corrupt_store: impl Fn(&mut Rng, Files) -> SimulatedDisk) {
    run_with_memory_limit(test, MEMORY_LIMIT_BYTES, || {
        let round_count = read_env_number("XAMQ_FUZZ_ROUNDS", 150);
        let try_seed = |seed: &u64| {
            eprintln!("seed {seed}");
            exercise_store(&corrupt_store(&mut Rng::with_seed(*seed), VALID_STORE.clone()))
        };
        let opened_count = (0..round_count).filter(try_seed).count() as u64;
        assert!(
            (1..round_count).contains(&opened_count),
            "{opened_count} of {round_count} stores opened; expected some, but not all"
        );
    });
}

fn choose_file<'a>(random: &mut Rng, files: &'a mut Files, suffix: &str) -> &'a mut Vec<u8> {
    let found = files.iter_mut().filter(|(name, _)| name.ends_with(suffix));
    random.choice(Vec::from_iter(found)).unwrap().1
}

#[test]
fn mutated_manifest_causes_no_panic() {
    fuzz_store("fuzz::mutated_manifest_causes_no_panic", |random, mut files| {
        let manifest = files.get_mut(MANIFEST).unwrap();
        let mut copy = manifest[..52].to_vec();
        let field = 28 + 8 * random.usize(..3);
        mutate_u64(random, &mut copy[field..][..8]);
        append_checksum(&[], &mut copy);
        for block in manifest.chunks_mut(4096) {
            block[..copy.len()].copy_from_slice(&copy);
        }
        SimulatedDisk::from_files(&files)
    });
}

#[test]
fn mutated_segment_index_causes_no_panic() {
    fuzz_store("fuzz::mutated_segment_index_causes_no_panic", |random, mut files| {
        let index = choose_file(random, &mut files, ".summary");
        index.truncate(index.len() - 4);
        let mut heads = index.split_off(44);
        match random.u8(..8) {
            0 => mutate_u64(random, &mut index[36..]),
            _ => mutate_bytes(random, &mut heads),
        }
        index.extend(heads);
        append_checksum(&[], index);
        SimulatedDisk::from_files(&files)
    });
}

#[test]
fn mutated_batch_causes_no_panic() {
    fuzz_store("fuzz::mutated_batch_causes_no_panic", |random, mut files| {
        files.retain(|name, _| !name.ends_with(".summary"));
        let store = files[MANIFEST][12..28].to_vec();
        let block = &mut choose_file(random, &mut files, ".segment")[4096..8192];
        let (mut header, mut records) = (block[..20].to_vec(), block[24..64].to_vec());
        match random.bool() {
            true => mutate_u64(random, &mut header[8..16]),
            false => mutate_bytes(random, &mut records),
        }
        append_checksum(&store, &mut header);
        header.extend(records);
        block[..header.len()].copy_from_slice(&header);
        SimulatedDisk::from_files(&files)
    });
}

/// Appends a mutated copy of an existing record.
#[test]
fn mutated_record_causes_no_panic() {
    fuzz_store("fuzz::mutated_record_causes_no_panic", |random, files| {
        let disk = SimulatedDisk::from_files(&files);
        let (journal, records) = open_journal(&disk);
        let (mut operations, locations) = random.choice(records).unwrap();
        let mut blobs: Vec<Blob> = journal.read_blobs(&locations).unwrap();
        if let Some(blob) = blobs.last_mut().filter(|_| random.u8(..4) == 0) {
            let mut bytes = blob.to_vec();
            mutate_bytes(random, &mut bytes);
            *blob = bytes.into();
        } else {
            mutate_bytes(random, &mut operations);
        }
        while let Err(request) =
            journal.append_record(Record::new(&operations, blobs.clone()), WriteClass::Grow)
        {
            journal.allocate_space(request).unwrap();
        }
        journal.close();
        disk
    });
}

#[test]
fn mutated_message_causes_no_panic() {
    run_with_memory_limit("fuzz::mutated_message_causes_no_panic", MEMORY_LIMIT_BYTES, || {
        let store = OpenStore::new(&SimulatedDisk::from_files(&VALID_STORE));
        let contents = store.connection.contents(&sample::parse_destination("orders"));
        let original = contents.unwrap().last().unwrap().unwrap().message;
        let (mut random, mut decoded_count) = (Rng::with_seed(1), 0);
        for _ in 0..200 * read_env_number("XAMQ_FUZZ_ROUNDS", 150) {
            let mut bytes = original.as_bytes().to_vec();
            bytes[0] = random.u8(..16);
            mutate_bytes(&mut random, &mut bytes);
            if let Ok(message) = Message::decode(bytes) {
                let amended =
                    message.with_properties_and_stamp(message.properties(), message.stamp());
                assert_eq!(amended.unwrap().body(), message.body());
                message.map().map(|map| map.iter().count());
                message.stream().map(Iterator::count);
                decoded_count += 1;
            }
        }
        assert!(decoded_count > 0);
    });
}
