// Lays out a graph from left to right, in columns. An edge that skips columns has a bend in each,
// which takes room as a box does, so that no edge passes behind a box.

const COLUMN_GAP = 22, ROW_GAP = 12, MOST_BENDS = 20000, LAYOUT_SWEEPS = 8;

// Each box goes after its inputs, and one without inputs just before its first reader.
function assignColumns(boxes) {
  for (const box of boxes) box.column = most(box.inputs, (input) => input.column + 1);
  const firstReader = new Map();
  for (const box of boxes)
    for (const input of box.inputs) firstReader.set(input, Math.min(firstReader.get(input) ?? Infinity, box.column));
  for (const [box, column] of firstReader) if (!box.inputs.length) box.column = column - 1;
}

// Gives the columns, and each edge as the stops on its way. Edges from one box share their bends.
function routeEdges(boxes) {
  const columns = [], edges = [], bendsOf = new Map();
  let bendCount = 0;
  const place = (stop) => {
    (columns[stop.column] ??= []).push(Object.assign(stop, { left: [], right: [], y: 0 }));
    return stop;
  };
  const join = (from, to) => {
    from.right.push(to);
    to.left.push(from);
    return to;
  };
  for (const box of boxes) bendsOf.set(place(box), [box]);
  for (const box of boxes)
    for (const input of box.inputs) {
      const trunk = bendsOf.get(input), length = box.column - input.column;
      for (; trunk.length < length && bendCount < MOST_BENDS; bendCount++)
        trunk.push(join(trunk.at(-1), place({ column: input.column + trunk.length, width: 0, height: 0 })));
      const stops = trunk.slice(0, length);
      edges.push([...stops, join(stops.at(-1), box)]);
    }
  return { columns: columns.filter(Boolean), edges };
}

// Puts each stop as near as it can be to the mean height of its neighbours: stops that would
// overlap form a pile, which is centred on what its members want.
function settle(column, neighboursOf) {
  for (const stop of column) {
    const neighbours = neighboursOf(stop);
    stop.wanted = neighbours.length ? sum(neighbours, (other) => other.y) / neighbours.length : stop.y;
  }
  column.sort((a, b) => a.wanted - b.wanted);
  const piles = [];
  let packed = 0;
  for (const stop of column) {
    stop.y = packed + stop.height / 2;
    packed += stop.height + ROW_GAP;
    let pile = { shift: stop.wanted - stop.y, count: 1 };
    while (piles.length && piles.at(-1).shift > pile.shift) {
      const above = piles.pop(), count = above.count + pile.count;
      pile = { shift: (above.shift * above.count + pile.shift * pile.count) / count, count };
    }
    piles.push(pile);
  }
  let next = 0;
  for (const { shift, count } of piles) for (let i = 0; i < count; i++) column[next++].y += shift;
}

// `boxes` are {width, height, inputs}, each after its inputs. Sets the centre of each stop, `x` and
// `y`, and `reach`, which is half its column's width.
function layOut(boxes) {
  const MARGIN = 4;
  assignColumns(boxes);
  const { columns, edges } = routeEdges(boxes);
  for (let sweep = 0; sweep < LAYOUT_SWEEPS; sweep++) {
    for (const column of columns) settle(column, (stop) => stop.left);
    for (const column of [...columns].reverse()) settle(column, (stop) => stop.right);
  }
  for (const column of columns) settle(column, (stop) => [...stop.left, ...stop.right]);
  const stops = columns.flat();
  const top = stops.reduce((least, stop) => Math.min(least, stop.y - stop.height / 2), Infinity) - MARGIN;
  let left = MARGIN;
  for (const column of columns) {
    const reach = most(column, (stop) => stop.width) / 2;
    for (const stop of column) Object.assign(stop, { x: left + reach, y: stop.y - top, reach });
    left += 2 * reach + COLUMN_GAP;
  }
  return { edges, width: left - COLUMN_GAP + MARGIN, height: most(stops, (s) => s.y + s.height / 2) + MARGIN };
}
