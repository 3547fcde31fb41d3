//! The data of a page of lists, such as call chains.
//!
//! Each item has two levels, and so has each list that is null or empty. The first says whether it
//! starts a row, and the second how much of it is not null. The items follow in the plain encoding.

use super::hybrid::list_levels;
use crate::batch::Value;

/// Parquet's definition level.
#[derive(Clone, Copy)]
enum Defined {
    Nothing,
    EmptyList,
    NullItem,
    Item,
}

#[derive(Default)]
pub struct Lists {
    /// Whether each goes on with the row of the one before, and its definition level.
    levels: Vec<(bool, Defined)>,
    items: Vec<u8>,
}

impl Lists {
    pub fn push(&mut self, row: Value) {
        match row {
            Value::Numbers([]) | Value::Texts([]) => self.levels.push((false, Defined::EmptyList)),
            Value::Numbers(numbers) => {
                for (index, number) in numbers.iter().enumerate() {
                    self.levels.push((index > 0, Defined::Item));
                    self.items.extend(number.to_le_bytes());
                }
            }
            Value::Texts(texts) => {
                for (index, text) in texts.iter().enumerate() {
                    let Some(text) = text else {
                        self.levels.push((index > 0, Defined::NullItem));
                        continue;
                    };
                    self.levels.push((index > 0, Defined::Item));
                    plain_text(text, &mut self.items);
                }
            }
            _ => self.levels.push((false, Defined::Nothing)),
        }
    }

    /// About how many bytes the page has so far.
    pub fn bytes(&self) -> usize {
        self.levels.len() + self.items.len()
    }

    /// Moves the page's data to `out`, and returns its number of levels.
    pub fn finish(&mut self, out: &mut Vec<u8>) -> usize {
        list_levels::<1, _>(&self.levels, |&(goes_on, _)| goes_on.into(), out);
        list_levels::<2, _>(&self.levels, |&(_, defined)| defined as u8, out);
        out.append(&mut self.items);
        self.levels.drain(..).len()
    }
}

/// Writes a text in the plain encoding.
pub fn plain_text(text: &str, out: &mut Vec<u8>) {
    out.extend((text.len() as u32).to_le_bytes());
    out.extend(text.as_bytes());
}
