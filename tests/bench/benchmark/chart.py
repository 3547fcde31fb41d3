"""The README's bar chart: for each headline row, the median ratio over its workloads, and their range."""

from html import escape
from statistics import median

from .results import Report

WIDTH, BARS_LEFT, BARS_WIDTH, TOP, ROW_HEIGHT = 860, 370, 340, 52, 32
INK, FAINT, BAR = "#1f2328", "#59636e", "#4c8eda"


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(text)}</text>'


def _ratio(value: float) -> str:
    return f"{value:.0f}" if value >= 10 else f"{value:.1f}"


def draw(report: Report) -> str:
    rows = [(row[0].title, [one.ratio for one in row if one.ratio]) for row in report.rows() if row[0].headline]
    rows = [(title.replace("`", ""), ratios) for title, ratios in rows if ratios]
    if not rows:
        raise SystemExit("the results hold no headline row to draw")
    unit = BARS_WIDTH / max(1, *(max(ratios) for _, ratios in rows))
    height = TOP + ROW_HEIGHT * len(rows) + 52
    style = f'font-family="sans-serif" font-size="14" fill="{INK}"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" role="img" {style}>',
        "<title>How many times as fast ptframe is, on one core</title>",
        '<rect width="100%" height="100%" rx="6" fill="#fff"/>',
        _text(16, 30, "How many times as fast ptframe is, on one core", 'font-size="17" font-weight="bold"'),
    ]
    for index, (title, ratios) in enumerate(rows):
        middle, low, high = TOP + ROW_HEIGHT * (index + 0.5), min(ratios), max(ratios)
        label = f"{_ratio(median(ratios))}×" + (f" ({_ratio(low)} to {_ratio(high)})" if low < high else "")
        parts += [
            _text(BARS_LEFT - 10, middle + 5, title, 'text-anchor="end"'),
            f'<rect x="{BARS_LEFT}" y="{middle - 10:.0f}" width="{median(ratios) * unit:.1f}" height="20" fill="{BAR}"/>',
            f'<path d="M{BARS_LEFT + low * unit:.1f} {middle:.0f}H{BARS_LEFT + high * unit:.1f}" stroke="{INK}"/>',
            _text(BARS_LEFT + high * unit + 8, middle + 5, label),
        ]
    reused = " Peers' times are from an earlier run." if any(result.reused for result in report.results) else ""
    small = f'font-size="12" fill="{FAINT}"'
    method = f"Median and range over real executions in a synthetic encoding; single programs at scale {report.scale}.{reused}"
    parts += [_text(16, height - 30, method, small), _text(16, height - 13, report.machine, small), "</svg>\n"]
    return "\n".join(parts)
