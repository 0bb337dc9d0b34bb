// The squarified layout of a treemap, after Bruls, Huizing and van Wijk.

/**
 * squarify divides a box {x, y, width, height} among weights, which should descend, and returns a box for each.
 * It lays a row along the shorter side of what is left, and adds to the row for as long as that makes its worst box squarer.
 */
export function squarify(weights, box) {
  const boxes = [];
  let { x, y, width, height } = box;
  let left = weights.reduce((sum, weight) => sum + weight, 0);
  while (boxes.length < weights.length) {
    const isUpright = width >= height;
    const [along, across] = isUpright ? [height, width] : [width, height];
    const row = nextRow(weights, boxes.length, (along * left) / across);
    const sum = row.reduce((total, weight) => total + weight, 0);
    const thickness = across * Math.min(1, sum / left);
    let offset = 0;
    for (const weight of row) {
      const length = (along * weight) / sum;
      boxes.push(isUpright ? { x, y: y + offset, width: thickness, height: length } : { x: x + offset, y, width: length, height: thickness });
      offset += length;
    }
    if (isUpright) [x, width] = [x + thickness, width - thickness];
    else [y, height] = [y + thickness, height - thickness];
    left -= sum;
  }
  return boxes;
}

/** square is the weight that a square on the row's whole side would have. */
function nextRow(weights, first, square) {
  let [sum, least, most, worst] = [0, Infinity, 0, Infinity];
  let end = first;
  for (; end < weights.length; end++) {
    [sum, least, most] = [sum + weights[end], Math.min(least, weights[end]), Math.max(most, weights[end])];
    const ratio = Math.max((square * most) / sum ** 2, sum ** 2 / (square * least));
    if (ratio > worst) break;
    worst = ratio;
  }
  return weights.slice(first, end);
}
