class WitWorld:
    def count_words(self, text: str, min_length: int | None) -> int:
        return sum(len(word) >= (min_length or 1) for word in text.split())
