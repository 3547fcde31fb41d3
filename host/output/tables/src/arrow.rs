//! Turns a batch into Arrow's arrays.

use crate::batch::{Batch, Dictionary, Keyed, Value};
use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_array::types::{Int32Type, Int64Type, UInt64Type};
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, DictionaryArray, ListArray, PrimitiveArray,
    RecordBatch, StringArray, new_null_array,
};
use arrow_schema::{ArrowError, DataType, SchemaRef};
use std::sync::Arc;

pub fn record_batch(schema: &SchemaRef, batch: &dyn Batch) -> Result<RecordBatch, ArrowError> {
    let mut arrays = Vec::new();
    for (index, field) in schema.fields().iter().enumerate() {
        arrays.push(array(
            &batch.column(index),
            field.data_type(),
            batch.rows(),
        )?);
    }
    RecordBatch::try_new(schema.clone(), arrays)
}

fn array(column: &Keyed, data_type: &DataType, rows: usize) -> Result<ArrayRef, ArrowError> {
    if column.values.iter().all(|value| *value == Value::Null) {
        return Ok(new_null_array(data_type, rows));
    }
    let by_row = || column.gather(&column.values, rows).into_iter();
    Ok(match data_type {
        DataType::Int32 => Arc::new(numbers::<Int32Type>(column, rows, |bits| bits as i32)),
        DataType::Int64 => Arc::new(numbers::<Int64Type>(column, rows, |bits| bits as i64)),
        DataType::UInt64 => Arc::new(numbers::<UInt64Type>(column, rows, |bits| bits)),
        DataType::Boolean => {
            let truths = by_row().map(|value| value.number().map(|bits| bits != 0));
            Arc::new(BooleanArray::from_iter(truths))
        }
        DataType::List(item) if *item.data_type() == DataType::UInt64 => {
            let lists = by_row().map(|value| match value {
                Value::Numbers(numbers) => Some(numbers.iter().copied().map(Some)),
                _ => None,
            });
            Arc::new(ListArray::from_iter_primitive::<UInt64Type, _, _>(lists))
        }
        DataType::List(_) => {
            let mut lists = ListBuilder::new(StringBuilder::new());
            lists.extend(by_row().map(|value| match value {
                Value::Texts(texts) => Some(texts.iter().map(Option::as_deref)),
                _ => None,
            }));
            Arc::new(lists.finish())
        }
        _ => Arc::new(names(column, rows)?),
    })
}

fn numbers<T: ArrowPrimitiveType>(
    column: &Keyed,
    rows: usize,
    of_bits: fn(u64) -> T::Native,
) -> PrimitiveArray<T> {
    let values = column.values.iter();
    let of_entries = Vec::from_iter(values.map(|value| of_bits(value.number().unwrap_or(0))));
    with_nulls(column, &of_entries, rows)
}

fn names(column: &Keyed, rows: usize) -> Result<DictionaryArray<Int32Type>, ArrowError> {
    let Dictionary { values, indexes } = column.dictionary();
    let texts = values.into_iter().map(|value| match value {
        Value::Text(text) => text,
        _ => "",
    });
    let index_or_first = |index| {
        if index == Dictionary::NULL {
            0
        } else {
            index as i32
        }
    };
    let of_entries = Vec::from_iter(indexes.into_iter().map(index_or_first));
    let texts = Arc::new(StringArray::from_iter_values(texts));
    DictionaryArray::try_new(with_nulls(column, &of_entries, rows), texts)
}

/// What `of_entries` has for each row, or null where the column is.
fn with_nulls<T: ArrowPrimitiveType>(
    column: &Keyed,
    of_entries: &[T::Native],
    rows: usize,
) -> PrimitiveArray<T> {
    let is_valid = Vec::from_iter(column.values.iter().map(|value| *value != Value::Null));
    let nulls = is_valid.contains(&false).then(|| {
        let by_row = column.gather(&is_valid, rows);
        by_row.into()
    });
    PrimitiveArray::new(column.gather(of_entries, rows).into(), nulls)
}
