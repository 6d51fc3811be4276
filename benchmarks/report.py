"""Interleaving measurements, and printing them as ratios."""

from statistics import median

from benchmarks.contenders import OURS


class Report:
    def __init__(self, server, rounds):
        self.server = server
        self.rounds = rounds
        self.ratios = {}
        """Against the best peer, for the chart."""

    def measure(self, measurements):
        """Each round runs them all once, starting from a different one."""
        figures = {label: [] for label in measurements}
        labels = list(measurements)
        for turn in range(self.rounds):
            first = turn % len(labels)
            for label in labels[first:] + labels[:first]:
                self.server.admin.flushall()
                figures[label].append(measurements[label]())
        return figures

    def show(self, title, figures, *, lower_is_better=False, base=OURS, aside=()):
        """Ratios are taken round by round. Labels in `aside` are limits, not peers."""
        print(f"\n{title}")
        peers = {}
        for label, values in figures.items():
            pairs = zip(figures[base], values, strict=True)
            ratios = [ours / other if other else float("inf") for ours, other in pairs]
            if lower_is_better or base != OURS:
                ratios = [1 / ratio for ratio in ratios]
            spread = f"{median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"
            lead = "" if label == base else f"ours {spread}" if base == OURS else spread
            print(f"  {label:<20}{number(median(values)):>10}   {lead}", flush=True)
            if base == OURS and label != OURS and label not in aside:
                peers[label] = median(ratios)
        if peers:
            best = min(peers, key=peers.get)
            self.ratios[title.partition(":")[0]] = peers[best], best

    def compare(self, title, measurements, **options):
        self.show(title, self.measure(measurements), **options)

    def state(self, title, measurement):
        self.server.admin.flushall()
        figures = "; ".join(f"{label} {number(value)}" for label, value in measurement().items())
        print(f"\n{title}\n  {figures}", flush=True)

    def chart(self, path):
        from matplotlib.figure import Figure

        figure = Figure(figsize=(8, 0.8 + 0.3 * len(self.ratios)), layout="constrained")
        axes = figure.subplots()
        ratios = [ratio for ratio, _ in self.ratios.values()]
        bars = axes.barh(list(self.ratios), ratios, color="#3b6ea5")
        labels = [f"{ratio:.1f}x {peer}" for ratio, peer in self.ratios.values()]
        axes.bar_label(bars, labels, padding=3, fontsize=8)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(xlabel="leaselock against the best peer (1 is level)", xlim=(0, max(ratios) * 1.3))
        axes.invert_yaxis()
        figure.savefig(path, dpi=110)


def number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
