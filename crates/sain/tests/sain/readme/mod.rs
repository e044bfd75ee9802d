include!("program.rs");

#[test]
fn the_readmes_program_runs() {
    std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../..")).unwrap();
    let (readme, program) = (std::fs::read_to_string("README.md").unwrap(), include_str!("program.rs"));
    assert!(readme.contains(&format!("```rust\n{program}```")), "the README shows another program");
    main().unwrap();
}
