/** How a match is compared with the text that it was found for. */

const sentenceSegmenter = new Intl.Segmenter(undefined, { granularity: "sentence" });
const wordSegmenter = new Intl.Segmenter(undefined, { granularity: "word" });

function wordsOf(text: string): Set<string> {
  const words = Array.from(wordSegmenter.segment(text.toLowerCase())).filter((part) => part.isWordLike);
  return new Set(words.map((part) => part.segment));
}

/** Returns the text itself or one of its sentences, whichever has the largest share of words in common with a match. */
export function nearestPassage(text: string, matchSource: string): string {
  const matchWords = wordsOf(matchSource);
  const sentences = Array.from(sentenceSegmenter.segment(text), (part) => part.segment.trim());
  const scored = [text, ...sentences].map((passage) => {
    const words = wordsOf(passage);
    const common = [...words].filter((word) => matchWords.has(word)).length;
    return { passage, share: common / (words.size + matchWords.size - common || 1) };
  });
  return scored.reduce((best, candidate) => (candidate.share > best.share ? candidate : best)).passage;
}

/** Returns a similarity as a percentage. Translators take 100% for an exact match, so nothing is rounded up to it. */
export function formatSimilarity(similarity: number): string {
  return `${similarity === 1 ? 100 : Math.min(Math.round(100 * similarity), 99)}%`;
}
