//! The names of privilege levels.

use ptframe_sdk::driver::{ARM_LEVELS, Plugin};

/// The name of each privilege level of a plugin's machine, by its number.
#[derive(Clone, Debug)]
pub struct LevelNames(Vec<String>);

impl LevelNames {
    /// Without a plugin, they are Arm's.
    pub fn of(plugin: Option<Plugin>) -> LevelNames {
        LevelNames(plugin.map_or_else(
            || ARM_LEVELS.map(String::from).into(),
            |plugin| plugin.level_names(),
        ))
    }

    /// The name of a level, unless the machine has no such level.
    #[inline]
    pub fn get(&self, level: u8) -> Option<&str> {
        self.0
            .get(usize::from(level))
            .map(String::as_str)
            .filter(|name| !name.is_empty())
    }

    /// The field `el`, which is `-` for no level.
    #[inline]
    pub fn text(&self, level: u8) -> &str {
        self.get(level).unwrap_or("-")
    }

    /// The number and the name of each level that the machine has.
    pub fn iter(&self) -> impl Iterator<Item = (u8, &str)> {
        (0..self.0.len() as u8).filter_map(|level| Some((level, self.get(level)?)))
    }
}
