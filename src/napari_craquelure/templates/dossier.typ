// The dossier's pages. export/report.py writes content.json, whose strings are shown and never evaluated.
#let data = json("content.json")
#let reference = data.images.first()
#let others = data.images.slice(1)
#let text-width = 174mm
#let gap = 3mm
#let quiet = text.with(size: 7.5pt, fill: luma(80))
#let verdict-colours = (good: rgb("#17692d"), check: rgb("#9a5b00"), failed: rgb("#b3261e"), reference: black)

#set document(title: data.title)
#set text(font: "DejaVu Sans", size: 9pt, ligatures: false)
#set page(paper: "a4", margin: (x: 18mm, top: 18mm, bottom: 22mm), footer: context quiet(
  grid(columns: (1fr, auto), column-gutter: gap, data.title, counter(page).display("1 / 1", both: true)),
))
#set table(stroke: (x: none, y: 0.4pt + luma(200)), inset: (x: 4pt, y: 4.5pt))
#show heading: set block(below: 1em)
// A long file name or address has no spaces to break at.
#show regex("[!-~]{24,}"): word => word.text.clusters().join(box())

#let verdict(of) = text(fill: verdict-colours.at(of.verdict), weight: "bold", of.verdict)
#let swatch(colour) = box(width: 0.8em, height: 0.8em, fill: rgb(colour), stroke: 0.4pt)
#let note(words) = {
  set text(dir: rtl) if words.contains(regex("^\P{L}*[\p{Arabic}\p{Hebrew}]"))
  block(width: 100%, words)
}

#let draw-mark(mark, width, height, fill) = {
  let at((x, y)) = (x * width, y * height)
  let colour = rgb(mark.colour)
  let steps = for (first, ..rest) in mark.rings {
    let (x, y) = at(first)
    if rest == () {
      // Four arms, which leave the spot itself clear.
      for (dx, dy) in ((1, 0), (-1, 0), (0, 1), (0, -1)) {
        (curve.move((x + dx * 2pt, y + dy * 2pt)), curve.line((x + dx * 6pt, y + dy * 6pt)))
      }
    } else {
      (curve.move((x, y)), ..rest.map(point => curve.line(at(point))))
      if mark.is_closed { (curve.close(mode: "straight"),) }
    }
  }
  let tint = if fill and mark.is_closed { colour.transparentize(65%) }
  place(curve(stroke: (thickness: 1.2pt, join: "round"), fill: tint, fill-rule: "even-odd", ..steps))
  place(curve(stroke: (paint: colour, thickness: 0.6pt, join: "round"), ..steps))
}

#let draw-label(mark, width, height) = context {
  let tag = box(fill: luma(0, 65%), inset: 1.2pt, text(size: 6pt, fill: white, mark.label))
  let size = measure(tag)
  let (x, y) = mark.anchor
  let dx = calc.max(0pt, calc.min(x * width + 2pt, width - size.width))
  place(dx: dx, dy: calc.max(0pt, y * height - size.height - 2pt), tag)
}

// As large as fits in `width` by `height`.
#let plate(of, width, height, fill: false) = {
  let width = calc.min(width, height / of.aspect)
  let height = width * of.aspect
  box(width: width, height: height, clip: true, {
    set align(top + left)
    place(image(of.file, width: width, height: height, fit: "stretch", alt: of.caption))
    for mark in of.marks { draw-mark(mark, width, height, fill) }
    for mark in of.marks.filter(mark => mark.label != "") { draw-label(mark, width, height) }
    if of.bar != none {
      let bar = rect(width: of.bar.share * width, height: 1.2pt, fill: black)
      let key = align(center, stack(spacing: 1.5pt, text(size: 6pt, of.bar.label), bar))
      place(bottom + right, dx: -2pt, dy: -2pt, box(fill: luma(255, 85%), inset: 2pt, key))
    }
  })
}

#let plates(all, columns, height) = {
  let width = (text-width - (columns - 1) * gap) / columns
  let cell(of) = block(breakable: false, {
    let doubt = if of.at("is_doubted", default: false) { text(fill: verdict-colours.check)[ (check its alignment)] }
    stack(spacing: 4pt, plate(of, width, height), quiet[#of.caption#doubt])
  })
  grid(columns: (width,) * columns, gutter: gap, ..all.map(cell))
}

#let source(of) = table(
  columns: (auto, 1fr),
  [Kind], of.kind,
  [File], of.file,
  [Pixels], of.pixels,
  [SHA-256], text(size: 7.5pt, of.checksum),
)

#title()
#quiet(data.made)

#align(center, plate(reference.plate, text-width, 115mm))

= Reference: #reference.plate.caption
#data.scale
#source(reference)

#if others != () [
  = Alignment to the reference
  #data.summary.introduction
  #table(
    columns: (1fr,) + (auto,) * 5,
    table.header(..("Image", "Kind", "Verdict", ..data.summary.titles).map(strong)),
    ..others.zip(data.summary.rows).map(((one, figures)) => (one.name, one.kind, verdict(one), ..figures)).flatten(),
  )
]

#for one in others [
  #pagebreak()
  = #one.name
  #source(one)
  Verdict: #verdict(one). #one.remarks.join(" ")

  #if one.plate != none { align(center, stack(spacing: 4pt, plate(one.plate, text-width, 110mm), quiet(one.plate.caption))) }
  #plates(one.checks, 3, 72mm)
]

#if data.condition != none [
  #pagebreak()
  = Condition map
  // The legend shares its page.
  #let height = calc.max(140mm, 222mm - 6mm * data.condition.totals.len())
  #align(center, plate(data.condition.plate, text-width, height, fill: true))
  #table(
    columns: (auto, 1fr, auto, auto),
    align: (left, left, right, right),
    table.header([], [*Category*], [*Findings*], [*Total*]),
    ..data.condition.totals.map(row => (swatch(row.colour), row.category, str(row.count), row.size)).flatten(),
  )
  #quiet[Where areas of one category overlap, the overlap counts once.]

  #pagebreak()
  = Findings
]

#for finding in data.findings {
  // A heading stays with its pictures, unless a long note or many images need more than a page.
  block(above: 2em, breakable: finding.note.len() > 1000 or finding.note.split("\n").len() > 10 or finding.plates.len() > 12, {
    let words = (finding.category, finding.size).filter(words => words != "").join(", ")
    heading(level: 2, [#finding.number. #swatch(finding.colour) #words])
    if finding.note != "" { note(finding.note) }
    quiet(finding.place + if finding.outside != () { " Outside " + finding.outside.join(", ") + "." })
    plates(finding.plates, if finding.plates.len() > 3 { 4 } else { 3 }, text-width)
  })
}
