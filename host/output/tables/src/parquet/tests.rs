//! Each encoding, read back by the `parquet` crate.

use super::pages::PAGE_ROWS;
use super::row_group::{Encoder, append};
use crate::batch::{Batch, Keyed, Value};
use arrow_schema::{DataType, Field, Schema};
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::statistics::Statistics;
use std::sync::Arc;

struct OneColumn<'a>(&'a [Value<'a>]);

impl Batch for OneColumn<'_> {
    fn rows(&self) -> usize {
        self.0.len()
    }

    fn column(&self, _index: usize) -> Keyed<'_> {
        Keyed {
            values: self.0.to_vec(),
            keys: &[],
        }
    }
}

/// Checks that a file of the values reads as their Arrow batch, and returns its statistics.
fn round_trip(data_type: DataType, values: &[Value]) -> Option<Statistics> {
    let schema = Arc::new(Schema::new(vec![Field::new("column", data_type, true)]));
    let writer = ArrowWriter::try_new(Vec::new(), schema.clone(), None).unwrap();
    let (mut file, _) = writer.into_serialized_writer().unwrap();
    let encoder = Encoder {
        schema: schema.clone(),
        columns: file.schema_descr().columns().to_vec(),
    };
    append(encoder.encode(&OneColumn(values)), &mut file).unwrap();

    let bytes = Bytes::from(file.into_inner().unwrap());
    let reader = ParquetRecordBatchReaderBuilder::try_new(bytes).unwrap();
    let statistics = reader
        .metadata()
        .row_group(0)
        .column(0)
        .statistics()
        .cloned();
    let mut batches = reader.with_batch_size(values.len()).build().unwrap();
    let expected = crate::arrow::record_batch(&schema, &OneColumn(values)).unwrap();
    assert!(
        batches.next().unwrap().unwrap() == expected,
        "{} rows",
        values.len()
    );
    statistics
}

fn number(number: i64) -> Value<'static> {
    Value::Number(number as u64)
}

#[test]
fn differences_of_every_width_and_number_come_back() {
    for rows in [2, 64, 65, 66, 257, 258, 600] {
        for shift in (0..64).step_by(7) {
            let values = (0..rows).map(|row: i64| number((row * row % 11 - 3) << shift));
            round_trip(DataType::Int64, &Vec::from_iter(values));
        }
    }
    round_trip(
        DataType::Int64,
        &[i64::MAX, i64::MIN, 0, i64::MAX, -1].map(number),
    );
}

#[test]
fn a_page_may_have_one_number_or_none_and_the_range_leaves_out_nulls() {
    let mut values = vec![Value::Null; 2 * PAGE_ROWS + 3];
    values[5] = number(7);
    values[2 * PAGE_ROWS] = number(-2);
    values[2 * PAGE_ROWS + 2] = number(40);
    let Some(Statistics::Int64(range)) = round_trip(DataType::Int64, &values) else {
        panic!("there are no statistics");
    };
    assert_eq!(range.min_opt(), Some(&-2));
    assert_eq!(range.max_opt(), Some(&40));
    assert_eq!(range.null_count_opt(), Some(2 * PAGE_ROWS as u64));
}

#[test]
fn truths_come_back_with_their_nulls() {
    let cycle = [number(1), Value::Null, number(0), number(1), number(1)];
    for rows in [1, 8, 9, 21] {
        let values = Vec::from_iter(cycle.into_iter().cycle().take(rows));
        round_trip(DataType::Boolean, &values);
    }
}

#[test]
fn lists_may_be_null_or_empty_or_hold_nulls_and_may_fill_several_pages() {
    let long = [u64::MAX; 70_000];
    let numbers = [&[1, 2][..], &[], &long, &long, &[3]].map(Value::Numbers);
    round_trip(
        DataType::new_list(DataType::UInt64, true),
        &[&numbers[..], &[Value::Null]].concat(),
    );
    let names = [None, Some("main".into()), Some("".into()), None];
    let texts = [
        Value::Null,
        Value::Texts(&names),
        Value::Texts(&[]),
        Value::Texts(&names[1..]),
    ];
    round_trip(DataType::new_list(DataType::Utf8, true), &texts);
}
