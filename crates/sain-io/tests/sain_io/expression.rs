use sain_io::Expression;

use crate::{assert_noted, assert_refused, cells};

const PROBES: &str =
    "Gene\tProbe\tS1\tS2\nA\t1_at\t1\t2\nB\t2_at\t5\tNA\nA\t3_at\t3\t4\n\t4_at\t9\t9\nA /// B\t5_at\t9\t9\n";

#[test]
fn each_gene_keeps_its_strongest_probe() {
    let by_probe = Expression::new().read_from(PROBES.as_bytes()).unwrap();
    assert_eq!((by_probe.len(), by_probe.criteria().columns().len()), (5, 2));
    let by_sample = Expression::new().transposed().read_from(PROBES.as_bytes()).unwrap();
    assert_eq!(["sample", "A", "B"].map(|name| cells(&by_sample, name)), ["S1 S2", "3 4", "5 ?"]);
    assert_noted(&by_sample, "3 rows");
}

#[test]
fn the_gene_column_needs_no_name() {
    for header in ["101\t102", "\t101\t102"] {
        let table =
            Expression::new().read_from(format!("{header}\n7157\t1\t2\n672\t3\t4\n").as_bytes()).unwrap();
        assert_eq!(["Gene", "101"].map(|name| cells(&table, name)), ["7157 672", "1 3"]);
    }
}

#[test]
fn a_ragged_matrix_names_its_line() {
    for row in ["C\t6_at\t1", "C\t6_at\t1\t2\t3", "C\t6_at\t1\tlow"] {
        assert_refused(Expression::new().read_from(format!("{PROBES}{row}\n").as_bytes()), &["line 7"]);
    }
}

#[test]
#[cfg(feature = "gzip")]
#[ignore = "needs SAIN_DATA"]
fn gse781_probes_give_the_published_genes() {
    let read = |name| {
        Expression::new().transposed().read(crate::large_data("gse781-expression").join(name)).unwrap()
    };
    let (genes, probes) = (read("expression_by_gene.tsv"), read("expression_by_probe.tsv.gz"));
    assert_eq!((genes.len(), genes.columns().len(), probes.columns().len()), (17, 12_633, 12_633));
    assert!(probes.conform(&genes.schema()).unwrap().columns() == genes.columns());
}
