description: Returns a file
body: return new File(["milk"], "note.txt");
