//! The agent programs that devrag knows. A preset is data, and a reader of the program's event stream.

mod agent;
mod claude;
mod codex;
mod events;
pub(crate) mod gemini;
mod preset;
pub(crate) mod reset;
#[cfg(test)]
mod tests;

pub(crate) use self::agent::PresetAgent;
pub use self::preset::Preset;

pub const PRESETS: [&Preset; 3] = [&claude::PRESET, &codex::PRESET, &gemini::PRESET];

impl Preset {
    pub fn named(name: &str) -> Option<&'static Self> {
        PRESETS.into_iter().find(|preset| preset.name == name.trim())
    }
}
