use std::io::Read;

use sain_core::{Join, Role, Table};
use sain_io::{Expression, Limits, Reader, VariationArchives, read_table};

use crate::{assert_refused, cells, fixture, large_data};

#[track_caller]
fn assert_row(table: &Table, row: usize, expected: &[(&str, &str)]) {
    for (name, value) in expected {
        assert_eq!(table.column(name).unwrap().get(row).to_string(), *value, "{name}");
    }
}

#[test]
fn every_header_generation_gives_the_newest_columns() {
    let [old, middle, new] =
        [11, 15, 24].map(|width| read_table(fixture(&format!("clinvar-{width}-columns.txt"))).unwrap());
    assert_row(
        &old,
        0,
        &[
            ("Gene(s)", "?"),
            ("Germline classification", "Uncertain significance"),
            ("Germline date last evaluated", "17385"),
        ],
    );
    assert_row(
        &middle,
        0,
        &[("Gene(s)", "PTCH2"), ("GRCh38Location", "44823079"), ("GRCh38End", "44823079")],
    );
    assert_row(&middle, 1, &[("GRCh37Chromosome", "3")]);
    assert_row(&new, 1, &[("GRCh37Location", "161781121"), ("GRCh37End", "161781122")]);
    assert_eq!(old.concat(&middle).unwrap().concat(&new).unwrap().len(), 6);
    assert_eq!(new.column("VariationID").unwrap().field().role, Role::Ignored);
    let keyed = Reader::new().key("VariationID").read(fixture("clinvar-24-columns.txt")).unwrap();
    assert_eq!(keyed.column("VariationID").unwrap().field().role, Role::Key);

    let cut = std::fs::read_to_string(fixture("clinvar-11-columns.txt")).unwrap() + "NM_1\tGBA";
    assert_refused(Reader::new().read_bytes(cut), &["line 4", "2 cells for 11"]);
}

#[test]
fn xml_gives_the_variants_own_values() {
    let table = read_table(fixture("VCV000000002.xml")).unwrap();
    assert_row(
        &table,
        0,
        &[
            ("Gene(s)", "AP5Z1"),
            ("Condition(s)", "Hereditary spastic paraplegia 48"),
            ("GRCh38Location", "4781213"),
            ("GRCh37End", "4820847"),
            ("AlleleID(s)", "15041"),
            ("dbSNP ID", "rs397704705"),
            ("Molecular consequence", "5 prime UTR variant|non-coding transcript variant|nonsense"),
            ("Germline classification", "Pathogenic"),
            ("Oncogenicity classification", "?"),
        ],
    );
    let xml = std::fs::read_to_string(fixture("VCV000000002.xml"))
        .unwrap()
        .replace(">Pathogenic<", ">A &amp; B&#233;<");
    assert_eq!(cells(&Reader::new().read_bytes(xml).unwrap(), "Germline classification"), "A & Bé");
}

#[test]
fn malformed_xml_names_its_line() {
    let xml = std::fs::read_to_string(fixture("VCV000000002.xml")).unwrap();
    assert_refused(
        Reader::new().read_bytes(xml.replacen("</GeneList>", "</Genes>", 1)),
        &["line 16", "Genes"],
    );
    assert_refused(
        Reader::new().read_bytes(&xml[..xml.find("</GeneList>").unwrap()]),
        &["line 16", "ends before"],
    );
    assert_refused(
        Reader::new().read_bytes(xml.replace("ClassifiedRecord", "InterpretedRecord")),
        &["line 5", "schema 1"],
    );
    assert_refused(
        Reader::new().read_bytes("<?xml version=\"1.0\"?>\n<Workbook/>"),
        &["line 2", "<Workbook>"],
    );
    let endless = b"<ClinVarVariationRelease>".chain(std::io::repeat(b'a'));
    assert_refused(
        Reader::new().limits(Limits { cell_bytes: 1000, ..Limits::default() }).read_from(endless),
        &["limit of 1000"],
    );
}

#[test]
fn variants_come_before_the_stream_ends() {
    let endless =
        b"<ClinVarVariationRelease><VariationArchive VariationID=\"2\"/>".chain(std::io::repeat(b' '));
    let first = VariationArchives::new(endless).unwrap().next().unwrap().unwrap();
    assert_eq!(first.get("VariationID"), Some(&"2".into()));
}

#[test]
#[cfg(feature = "gzip")]
#[ignore = "needs SAIN_DATA"]
fn exports_join_the_expression_matrix() {
    let genes = Expression::new().read(large_data("gse781-expression/expression_by_gene.tsv")).unwrap();
    for (name, rows, matched) in [
        ("parkinson.txt", 1520, (952, 104)),
        ("tumour_suppressors.txt.gz", 4738, (3046, 47)),
        ("lung_cancer.txt", 123, (90, 10)),
    ] {
        let variants = read_table(large_data(&format!("clinvar/clinvar_result_{name}"))).unwrap();
        let report = Join::on("Gene(s)", "Gene").apply(&variants, &genes).unwrap().report;
        assert_eq!((variants.len(), (report.rows, report.keys)), (rows, matched), "{name}");
    }
}

#[test]
#[cfg(feature = "gzip")]
#[ignore = "needs SAIN_DATA"]
fn haplotypes_and_somatic_records_are_read() {
    let table = read_table(large_data("clinvar/vcv_records.xml.gz")).unwrap();
    assert_eq!(table.len(), 15);
    assert_row(
        &table,
        5,
        &[
            ("Gene(s)", "BRAF"),
            ("Somatic clinical impact", "Tier I - Strong"),
            ("Oncogenicity classification", "Oncogenic"),
        ],
    );
    assert_row(&table, 6, &[("Gene(s)", "CFTR"), ("Variant type", "Haplotype")]);
    assert_row(&table, 13, &[("Variant type", "Diplotype"), ("GRCh38Chromosome", "10")]);
}

#[test]
fn the_order_of_conditions_does_not_count() {
    let export = "Name\tGene(s)\tCondition(s)\t\nv1\tGBA\tA|B\nv2\tGBA\tB|A\n";
    assert_eq!(cells(&Reader::new().read_bytes(export).unwrap(), "Condition(s)"), "A|B A|B");
}

#[test]
fn a_lone_archive_and_the_variant_summary_are_read() {
    let xml = "<VariationArchive VariationID=\"2\" VariationType=\"Indel\"/>";
    assert_eq!(cells(&Reader::new().read_bytes(xml).unwrap(), "Variant type"), "Indel");
    let summary = "#AlleleID\tType\tName\tLastEvaluated\tPhenotypeList\tChromosome\tStart\tVariationID\n\
        1\tIndel\t\"a\tJun 29, 2010\tB|A\t7\t4820844\t2\n1\tIndel\t\"a\t-\tA|B\tX\t-1\t2\n";
    let table = Reader::new().read_bytes(summary).unwrap();
    let read = ["LastEvaluated", "PhenotypeList", "Chromosome", "Start"].map(|name| cells(&table, name));
    assert_eq!(read, ["14789 ?", "A|B A|B", "7 X", "4820844 ?"]);
    assert_eq!((table.criteria().columns().len(), table.groups()), (5, Some(vec![0, 0])));
}
