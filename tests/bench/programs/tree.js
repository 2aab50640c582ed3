class Tree {
  constructor(depth) {
    this.children = depth === 0 ? [] : [new Tree(depth - 1), new Tree(depth - 1)];
  }
  size() {
    return this.children.reduce((sum, child) => sum + child.size(), 1);
  }
}
return new Tree(16).size();
