//! Guesses the length of a loop's round from the path that it takes. Nothing rests on the guess.

/// Looks at longer and longer stretches of a sequence.
pub struct Pacer {
    marks: Vec<u64>,
    window: usize,
}

impl Default for Pacer {
    fn default() -> Self {
        Self { marks: Vec::new(), window: Self::FIRST_WINDOW }
    }
}

impl Pacer {
    /// A leap over fewer steps is not made, since it would hide the longer round of an outer loop.
    pub const LEAST_LEAP: u64 = 1 << 14;
    const FIRST_WINDOW: usize = 64;
    const LARGEST_WINDOW: usize = 1 << 16;
    /// A remainder repeats only after several rounds of one path, so later guesses are multiples.
    const MULTIPLES: [usize; 7] = [1, 4, 12, 60, 240, 3_840, 61_440];

    /// Now and then, gives a length after which the latest marks repeat.
    #[inline]
    pub fn note(&mut self, mark: u64) -> Option<usize> {
        self.marks.push(mark);
        if self.marks.len() < self.window {
            return None;
        }
        let (period, window) = (shortest_period(&self.marks), self.window);
        self.marks.clear();
        self.window = Self::LARGEST_WINDOW.min(2 * window);
        let longest = period.max(window - Self::FIRST_WINDOW);
        Self::MULTIPLES.into_iter().map(|it| it * period).rfind(|&length| length <= longest && 2 * period <= window)
    }
}

/// By Knuth, Morris and Pratt's failure function.
fn shortest_period(marks: &[u64]) -> usize {
    let mut borders = vec![0; marks.len()];
    for end in 1..marks.len() {
        let mut border = borders[end - 1];
        while border > 0 && marks[border] != marks[end] {
            border = borders[border - 1];
        }
        borders[end] = border + usize::from(marks[border] == marks[end]);
    }
    marks.len() - borders.last().unwrap_or(&0)
}
