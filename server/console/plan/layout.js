// Where each operator goes: the result at the top, and subtrees as close together as their outlines allow.

export const WIDTH = 252;
export const HEIGHT = 72;
const COLUMN = WIDTH + 28;
const LEVEL = HEIGHT + 34;
const MARGIN = 28;

/** Gives each of the `operators`, which are in pre-order, an `x` and a `y`, and gives the size of the whole. */
export function arrange(operators) {
  outline(operators[0]);
  for (const operator of operators) {
    operator.x = operator.parent ? operator.parent.x + operator.offset : 0;
    operator.y = operator.parent ? operator.parent.y + LEVEL : MARGIN;
  }
  const left = Math.min(...operators.map(({ x }) => x));
  for (const operator of operators) operator.x += MARGIN - left;
  return {
    width: Math.max(...operators.map(({ x }) => x)) + WIDTH + MARGIN,
    height: Math.max(...operators.map(({ y }) => y)) + HEIGHT + MARGIN,
  };
}

/** Sets each input's `offset` from its parent. Gives the leftmost and rightmost offsets on each level of the subtree. */
function outline(operator) {
  const levels = [];
  for (const input of operator.inputs) {
    const own = outline(input);
    const clearances = own.slice(0, levels.length).map(([left], depth) => levels[depth][1] + COLUMN - left);
    input.offset = Math.max(0, ...clearances);
    own.forEach(
      ([left, right], depth) => (levels[depth] = [levels[depth]?.[0] ?? left + input.offset, right + input.offset]),
    );
  }
  const middle = (operator.inputs.at(-1)?.offset ?? 0) / 2;
  for (const input of operator.inputs) input.offset -= middle;
  return [[0, 0], ...levels.map(([left, right]) => [left - middle, right - middle])];
}
