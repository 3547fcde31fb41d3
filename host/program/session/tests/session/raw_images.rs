//! Sessions without a recording.

use ptframe_session::{MissingCode, RawImage};

use crate::*;

fn byte(session: &Session, query: Query, address: u64) -> Option<u8> {
    let code = session
        .code(session.resolve(&query).space_of(address), address)
        .ok()?;
    Some(code.bytes[(address - code.start) as usize])
}

#[test]
fn the_first_image_listed_wins() {
    let root = Root::new();
    let part = RawImage {
        offset: 2,
        size: Some(2),
        ..RawImage::new(root.write("a", [1, 2, 3, 4, 5]), 0x11)
    };
    // An image hides no more than its file holds.
    let short = RawImage {
        size: Some(100),
        ..RawImage::new(root.write("b", [6]), 0x14)
    };
    let images = vec![part, short, RawImage::new(root.write("c", [9; 6]), 0x10)];
    let session = Session::from_images(images, Options::default());
    assert_eq!(
        bytes(&session, session.resolve(&Query::default()).low, 0x10, 6),
        [9, 3, 4, 9, 6, 9]
    );
    assert!(matches!(
        session.code(session.resolve(&Query::default()).high, KERNEL),
        Err(MissingCode::Unmapped)
    ));
}

#[test]
fn an_image_is_seen_only_from_its_cpu_levels_and_states() {
    let root = Root::new();
    let image = |fill: u8| RawImage::new(root.write(&fill.to_string(), [fill]), 0);
    let images = vec![
        RawImage {
            cpu: Some(1),
            ..image(1)
        },
        RawImage {
            levels: 1 << 2,
            ..image(2)
        },
        RawImage {
            security_states: 1 << 1,
            ..image(3)
        },
    ];
    let session = Session::from_images(images, Options::default());
    let seen = |cpu, level, security| {
        byte(
            &session,
            Query {
                cpu: Some(cpu),
                level,
                security,
                ..Query::default()
            },
            0,
        )
    };
    assert_eq!(seen(1, Some(0), Some(0)), Some(1));
    assert_eq!(seen(0, Some(2), Some(0)), Some(2));
    assert_eq!(seen(0, Some(1), Some(1)), Some(3));
    assert_eq!(seen(0, Some(1), Some(0)), None);
    assert_eq!(
        seen(0, None, Some(0)),
        Some(2),
        "a trace without levels sees them all"
    );
}

#[test]
fn a_missing_file_is_missing_code_and_hides_nothing() {
    let root = Root::new();
    let images = vec![
        RawImage::new(root.path("gone"), 0x10),
        RawImage::new(root.write("here", [1]), 0x20),
    ];
    let session = Session::from_images(images, Options::default());
    assert_eq!(byte(&session, Query::default(), 0x20), Some(1));
    let missing = session
        .code(session.resolve(&Query::default()).low, 0x10)
        .unwrap_err();
    assert!(missing.to_string().contains("gone: not found"), "{missing}");
}

#[test]
fn an_extra_image_fills_in_for_a_recording() {
    let root = Root::new();
    let images = vec![RawImage::new(root.write("blob", [5]), TEXT)];
    let session = session(
        traced().comm("app"),
        Options {
            images,
            ..root.options()
        },
    );
    assert_eq!(
        [PID, 77].map(|tid| byte(&session, query(&session, 0, tid), TEXT)),
        [Some(5); 2]
    );
}

#[test]
fn the_command_line_form_parses() {
    let parse = |text: &str| {
        text.parse::<RawImage>()
            .map(|image| (image.path, image.offset, image.size, image.address))
    };
    assert_eq!(
        parse("a.bin@0x1000").unwrap(),
        ("a.bin".into(), 0, None, 0x1000)
    );
    assert_eq!(
        parse(" a.bin:16@ 0XfF ").unwrap(),
        ("a.bin".into(), 16, None, 0xff)
    );
    assert_eq!(
        parse("me@host:a.bin:0x10:32@7").unwrap(),
        ("me@host:a.bin".into(), 16, Some(32), 7)
    );
    for (text, reason) in [
        ("a.bin", "no @ADDRESS"),
        ("a@zz", "the address"),
        ("a:0xz@1", "offset"),
        (":1@2", "no file"),
    ] {
        assert!(
            parse(text).unwrap_err().to_string().contains(reason),
            "{text}"
        );
    }
}
