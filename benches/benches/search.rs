//! The headline: 1,000,000 × 32 mixed records, k = 10, one thread, beside the plain scan.

use criterion::{Criterion, Throughput};
use sain_benches::{Synthetic, on_threads};
use sain_core::Result;
use sain_index::{Engine, Repository, Search};

fn main() -> Result<()> {
    let (records, queries) = Synthetic::MIXED.generate(1_000_000, 512)?;
    let repository = Repository::new(&records)?;
    let (search, few) = (Search::nearest(10), queries.select(&[0, 1]));
    let plain = search.clone().engine(Engine::plain());
    assert_eq!(repository.search(&few, &search)?, repository.search(&few, &plain)?);
    on_threads(1, || {
        let mut criterion = Criterion::default().sample_size(10).configure_from_args();
        let mut group = criterion.benchmark_group("mixed/1000000x32");
        for (name, queries, search) in
            [("plain", &few, plain), ("one", &queries, search.clone().batch(1)), ("batch", &queries, search)]
        {
            group.throughput(Throughput::Elements(queries.len() as u64));
            group.bench_function(name, |bencher| bencher.iter(|| repository.search(queries, &search)));
        }
    });
    Ok(())
}
