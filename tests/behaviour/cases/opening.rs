//! Opening a store from a URL. These cases open their own stores, in this process.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::prelude::*;

cases![
    equivalent_paths_open_same_store.requires(&[Disk]),
    renamed_open_store_does_not_affect_new_store_at_old_path.requires(&[Disk]),
    new_directory_has_mode_0700.requires(&[Disk]),
    invalid_url_is_rejected_and_creates_nothing.requires(&[Disk]),
    non_directory_path_error_names_path.requires(&[Disk]),
    connect_rejects_conflicting_options.requires(&[Options]),
    memory_store_is_deleted_with_last_connection.requires(&[Options]),
    concurrent_connect_and_close_preserve_messages.requires(&[Disk]),
];

fn connect_client(fixture: &Fixture, url: &str) -> Client {
    let connection = Connection::connect(url).unwrap_or_else(|error| panic!("{url}: {error}"));
    fixture.create_client_on(connection.into(), Mode::AutoAcknowledge)
}

fn equivalent_paths_open_same_store(fixture: &Fixture) {
    let (directory, queue) = (create_temp_directory(), fixture.get_queue("orders"));
    let root = directory.path().display();
    let first = connect_client(fixture, &format!("{root}/my store"));
    symlink("my store", directory.path().join("link")).unwrap();
    for url in [
        format!("{root}//my store/../my store/."),
        format!("{root}/link"),
        format!("file:{root}/my%20store"),
        format!("file://{root}/link?max_deliveries=10"),
    ] {
        connect_client(fixture, &url).send_with_template(
            &queue,
            "a",
            create_non_persistent_draft(),
        );
        first.assert_drains(&queue, "a");
    }
}

fn renamed_open_store_does_not_affect_new_store_at_old_path(fixture: &Fixture) {
    let (directory, queue) = (create_temp_directory(), fixture.get_queue("orders"));
    let [path, moved] =
        ["store", "moved"].map(|name| format!("{}/{name}", directory.path().display()));
    let first = connect_client(fixture, &path);
    first.send_texts(&queue, "old");
    fs::rename(&path, &moved).unwrap();
    let second = connect_client(fixture, &path);
    second.send_texts(&queue, "new");
    wait_until(|| first.session.consumer(&queue).is_err());
    drop((first, second));
    connect_client(fixture, &path).assert_drains(&queue, "new");
    connect_client(fixture, &moved).assert_drains(&queue, "old");
}

fn new_directory_has_mode_0700(fixture: &Fixture) {
    let directory = create_temp_directory();
    let path = directory.path().join("new/store");
    connect_client(fixture, path.to_str().unwrap());
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

fn invalid_url_is_rejected_and_creates_nothing(_: &Fixture) {
    let directory = create_temp_directory();
    let path = directory.path().join("store");
    let with = |options| format!("file:{}?{options}", path.display());
    for (url, cause) in [
        (String::new(), "no directory"),
        ("mem:".into(), "no directory"),
        ("pigeon:loft".into(), "pigeon"),
        (with("colour=red"), "colour"),
        (with("max_deliveries=-1"), "max_deliveries"),
        (with("max_deliveries"), "max_deliveries"),
        (with("redelivery_multiplier=NaN"), "redelivery_multiplier"),
        (with("max_disk_bytes=1"), "max_disk_bytes"),
        (with("create=false"), "no store"),
        ("mem:absent?create=false".into(), "no store"),
    ] {
        let message = assert_error(Connection::connect(&url), ErrorKind::InvalidArgument);
        assert!(message.contains(cause), "{message}");
        assert!(!path.exists(), "{url}");
    }
}

fn non_directory_path_error_names_path(_: &Fixture) {
    let directory = create_temp_directory();
    let file = directory.path().join("existing_file");
    fs::write(&file, "kept").unwrap();
    for path in [&file, &file.join("store")] {
        let rejected = Connection::connect(path.to_str().unwrap());
        assert!(assert_error(rejected, ErrorKind::Io).contains("existing_file"));
    }
    assert_eq!(fs::read(&file).unwrap(), b"kept");
}

fn connect_rejects_conflicting_options(fixture: &Fixture) {
    let url = format!("mem:{}", fixture.qualify_name("store"));
    let _first = connect_client(fixture, &format!("{url}?max_deliveries=3"));
    connect_client(fixture, &url);
    let rejected = Connection::connect(&format!("{url}?max_deliveries=4"));
    assert!(
        assert_error(rejected, ErrorKind::InvalidArgument).contains("max_deliveries=4 conflicts")
    );
}

fn memory_store_is_deleted_with_last_connection(fixture: &Fixture) {
    let (url, queue) =
        (format!("mem:{}", fixture.qualify_name("store")), fixture.get_queue("orders"));
    let keep_alive = connect_client(fixture, &url);
    connect_client(fixture, &url).send_texts(&queue, "a b");
    connect_client(fixture, &format!("{url}?create=false"))
        .open_consumer(&queue)
        .assert_receives("a");
    keep_alive.connection.close();
    connect_client(fixture, &url).assert_drains(&queue, "");
}

fn concurrent_connect_and_close_preserve_messages(fixture: &Fixture) {
    let directory = create_temp_directory();
    let url = directory.path().to_str().unwrap();
    let queues = ["a", "b", "c"].map(|name| fixture.get_queue(name));
    thread::scope(|scope| {
        for queue in &queues {
            scope.spawn(|| {
                for number in 0..15 {
                    connect_client(fixture, url).send_texts(queue, &number.to_string());
                    sleep_ms(number % 4);
                }
            });
        }
    });
    for queue in &queues {
        connect_client(fixture, url).assert_drains(queue, &format_numbers(0..15));
    }
}
