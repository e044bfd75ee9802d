use sain_core::{Kind, Signal, Value};
use sain_io::{Limits, Reader};

use crate::assert_refused;

fn few_samples(samples: usize) -> Reader {
    Reader::new().limits(Limits { samples, ..Limits::default() })
}

#[test]
fn paths_start_from_the_table_and_faults_name_the_row() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("eeg")).unwrap();
    std::fs::write(folder.path().join("eeg/a.csv"), "1,4\n2,5\n3,6\n").unwrap();
    std::fs::write(folder.path().join("eeg/bad.csv"), "1,4\n2,5\n3,x\n").unwrap();
    let reader = Reader::new().kind("eeg", Kind::Signal(Default::default()));
    let with_last = |cell: &str| {
        let path = folder.path().join("table.csv");
        std::fs::write(&path, format!("age,eeg\n63,eeg/a.csv\n41,\n58,{cell}\n")).unwrap();
        reader.read(path)
    };
    let signal = Value::from(Signal::from_channels([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]).unwrap());
    let values: Vec<Value> = with_last("eeg\\a.csv").unwrap().columns()[1].values().collect();
    assert_eq!(values, [signal.clone(), Value::Missing, signal]);
    let place = "table.csv, line 4, row 2, column \"eeg\"";
    assert_refused(with_last("eeg/gone.wav"), &[place, "no file", "gone.wav"]);
    assert_refused(with_last("eeg/bad.csv"), &[place, "bad.csv, line 3"]);
    assert_refused(with_last("eeg/a.key"), &[place, "neither"]);
    let absolute = format!("eeg,age\n{},1\n", folder.path().join("eeg/a.csv").display());
    assert_refused(reader.read_bytes(absolute), &["no folder"]);
}

#[test]
fn a_table_of_samples_may_be_a_row_or_a_column() {
    let expected = Signal::new([0.5, 1.5, 2.5]).unwrap();
    for text in
        ["0.5,1.5,2.5", "0.5\n1.5\n2.5\n", "lead\n0.5\n1.5\n2.5\n", "Time (s);II\n0;0,5\n1;1,5\n2;2,5\n"]
    {
        assert_eq!(Reader::new().signal_from(text.as_bytes()).unwrap(), expected, "{text}");
    }
    assert_refused(Reader::new().signal_from(&b"1,2\n3,\n"[..]), &["missing"]);
    assert_refused(few_samples(2).signal_from(&b"1\n2\n3\n"[..]), &["limit of 2"]);
}

#[test]
#[cfg(feature = "wav")]
fn sound_is_scaled_and_keeps_its_rate() {
    let samples = [0_i16, 16_384, -32_768, 8192].map(i16::to_le_bytes).concat();
    let format =
        [&[1, 0, 2, 0][..], &8000_u32.to_le_bytes(), &32_000_u32.to_le_bytes(), &[4, 0, 16, 0]].concat();
    let wav = [&b"RIFF\x2c\0\0\0WAVEfmt \x10\0\0\0"[..], &format, b"data\x08\0\0\0", &samples].concat();
    let expected = Signal::from_channels([[0.0, -1.0], [0.5, 0.25]]).unwrap().with_rate(8000.0);
    assert_eq!(Reader::new().signal_from(&wav[..]).unwrap(), expected);
    assert!((0..wav.len()).all(|length| Reader::new().signal_from(&wav[..length]).is_err()));
    assert_refused(few_samples(3).signal_from(&wav[..]), &["limit of 3 samples"]);
}

#[test]
#[cfg(feature = "image")]
fn images_become_brightness() {
    let (colour, red) = ([0.299, 0.587, 0.114], [1.0, 0.0, 0.0]);
    for (name, weights, tolerance) in [
        ("ramp.png", colour, 1e-4),
        ("ramp-16.png", red, 1e-4),
        ("ramp.jpg", colour, 3.0),
        ("ramp-grey.jpg", colour, 3.0),
    ] {
        let image = sain_io::read_image(crate::fixture(name)).unwrap();
        assert_eq!((image.width(), image.height()), (32, 24));
        for (at, pixel) in image.pixels().iter().enumerate() {
            let expected =
                weights[0] * (at % 32 * 8) as f32 + weights[1] * (at / 32 * 10) as f32 + weights[2] * 50.0;
            assert!((pixel - expected).abs() < tolerance, "{name}: {pixel} for {expected}");
        }
        let bytes = std::fs::read(crate::fixture(name)).unwrap();
        assert_refused(few_samples(767).image_from(&bytes[..]), &["limit of 767 pixels"]);
        assert_refused(Reader::new().image_from(&bytes[..bytes.len() - 40]), &["cannot be read"]);
    }
}

#[test]
#[cfg(feature = "gzip")]
#[ignore = "needs SAIN_DATA"]
fn an_eeg_is_the_same_from_its_file_and_from_columns() {
    let recording = sain_io::read_signal(crate::large_data("neucube-eeg/sam1_eeg.csv")).unwrap();
    assert_eq!((recording.channel_count(), recording.len()), (14, 128));
    let table = Reader::new().series("F7_").read(crate::large_data("neucube-eeg/eeg.csv.gz")).unwrap();
    assert_eq!(
        table.column("F7_").unwrap().get(0),
        Signal::new(recording.channels().nth(1).unwrap()).unwrap().into()
    );
}

#[test]
fn a_data_frames_header_is_no_data() {
    let signal = |text: &str| Reader::new().signal_from(text.as_bytes()).unwrap();
    for text in ["0\n0.0\n1.5\n2.5\n", ",0\n0,0.0\n1,1.5\n2,2.5\n", "0,1,2\n0.0,1.5,2.5\n"] {
        assert_eq!(signal(text), Signal::new([0.0, 1.5, 2.5]).unwrap(), "{text}");
    }
    let ramp: String = (0..40).map(|at| format!("{at},{at}\n")).collect();
    assert_eq!((signal(&ramp).channel_count(), signal(&ramp).len(), signal("0\n1\n0\n").len()), (2, 40, 3));
    let image = Reader::new().image_from(&b",0,1,2\n0,9,8,7\n1,6,5,4\n"[..]).unwrap();
    assert_eq!(image.pixels(), [9.0, 8.0, 7.0, 6.0, 5.0, 4.0]);
}

#[test]
#[cfg(feature = "wav")]
fn padded_samples_doubles_and_odd_chunks_are_read() {
    let wav = |coding: u16, width: u16, valid_bits: u16, samples: Vec<u8>| {
        let words =
            [0xfffe, 1, 8000, 0, 0, 0, width, width * 8, 22, valid_bits, 4, 0, coding, 0, 0, 0, 0, 0, 0, 0];
        let format = words.map(u16::to_le_bytes).concat();
        let size = (samples.len() as u32).to_le_bytes();
        let bytes =
            [&b"RIFF\0\0\0\0WAVEnote\x03\0\0\0abc\0fmt \x28\0\0\0"[..], &format, b"data", &size, &samples]
                .concat();
        Reader::new().signal_from(&bytes[..]).unwrap()
    };
    let expected = Signal::new([0.5, -0.25]).unwrap().with_rate(8000.0);
    assert_eq!(wav(1, 4, 24, [1_i32 << 30, -1 << 29].map(i32::to_le_bytes).concat()), expected);
    assert_eq!(wav(1, 3, 24, vec![0, 0, 0x40, 0, 0, 0xe0]), expected);
    assert_eq!(wav(1, 1, 8, vec![192, 96]), expected);
    assert_eq!(wav(3, 8, 64, [0.5, -0.25].map(f64::to_le_bytes).concat()), expected);
}
