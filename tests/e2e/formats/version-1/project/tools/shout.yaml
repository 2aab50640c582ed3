body: return input.text.toUpperCase()
