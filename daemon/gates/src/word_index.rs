//! Searching many texts for many phrases, without reading every text for each.

use std::collections::HashSet;

/// Case does not matter to it, and a word is a run of letters and digits.
pub(crate) struct WordIndex<T> {
    items: Vec<T>,
    /// Sorted, each with the number of an item that has it.
    words: Vec<(String, usize)>,
}

impl<T> WordIndex<T> {
    pub fn new(items: impl IntoIterator<Item = T>, text: impl Fn(&T) -> &str) -> Self {
        let (items, mut all) = (Vec::from_iter(items), Vec::new());
        for (number, item) in items.iter().enumerate() {
            let text = text(item).to_lowercase();
            let own: HashSet<&str> = words(&text).collect();
            all.extend(own.into_iter().map(|word| (word.to_owned(), number)));
        }
        all.sort_unstable();
        Self { items, words: all }
    }

    /// Every item in which each word of `phrase` begins a word. Others may come too, and one may come twice.
    pub fn candidates(&self, phrase: &str) -> Box<dyn Iterator<Item = &T> + '_> {
        let starting_with = |prefix: &str| {
            let rest = &self.words[self.words.partition_point(|(word, _)| word.as_str() < prefix)..];
            &rest[..rest.partition_point(|(word, _)| word.starts_with(prefix))]
        };
        match words(&phrase.to_lowercase()).map(starting_with).min_by_key(|found| found.len()) {
            Some(rarest) => Box::new(rarest.iter().map(|(_, number)| &self.items[*number])),
            None => Box::new(self.items.iter()),
        }
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rarest_word_narrows_the_search() {
        let index = WordIndex::new(["test_Adds two", "test_subtracts", "test äpfel", "+"], |text| text);
        let found = |phrase| Vec::from_iter(index.candidates(phrase).copied());
        assert_eq!(found("test_add"), ["test_Adds two"]);
        assert_eq!(found("Äpfel"), ["test äpfel"]);
        assert_eq!((found("test_divides").len(), found("+").len()), (0, 4));
    }
}
