"""Seeded random OpenDSS feeders that use every supported class in many spellings."""

import math
import random
from dataclasses import dataclass

KV = 12.47
KV_TO_GROUND = round(KV / math.sqrt(3), 3)
METRES = {"mi": 1609.344, "kft": 304.8, "km": 1000.0, "m": 1.0, "ft": 0.3048}

CONDUCTORS = """\
New WireData.big Rac=0.306 Runits=mi GMRac=0.0244 GMRunits=ft Diam=0.721 Radunits=in
New WireData.small Rdc=0.53 Runits=km Radius=0.5 Radunits=cm
New CNData.cn k=13 DiaStrand=0.064 Rstrand=2.8 InsLayer=0.22 DiaIns=1.06 DiaCable=1.29
~ Rac=0.077 GMRac=0.205 Diam=0.573 Runits=kft Radunits=in GMRunits=in
New TSData.ts DiaShield=0.88 TapeLayer=0.005 TapeLap=30 epsR=2.5 InsLayer=0.22 DiaIns=0.82
~ DiaCable=1.06 Rac=0.97 GMRac=0.133 Diam=0.368 Runits=mi Radunits=in GMRunits=in
New XYCurve.eff npts=4 xarray=[.1 .2 .4 1] yarray=[.86 .9 .93 .97]
New XYCurve.heat npts=3 xarray=[0, 25, 75] yarray=[1.2, 1, .8]"""


@dataclass
class Bus:
    """A place on the primary feeder."""

    name: str
    phases: list[int]


def wired(name: str, nodes: list[int]) -> str:
    """A bus with its node numbers."""
    return ".".join([name, *map(str, nodes)])


class Feeder:
    """A script under construction."""

    def __init__(self, seed: int, weight: float) -> None:
        self.random = random.Random(seed)
        self.weight = weight
        self.lines: list[str] = []
        self.count = 0
        self.wye_inverters: list[str] = []
        self.earth_model = self.pick("", "Deri", "Carson", "FullCarson")

    def name(self, prefix: str) -> str:
        self.count += 1
        return f"{prefix}{self.count}"

    def between(self, low: float, high: float) -> float:
        return float(f"{self.random.uniform(low, high):.4g}")

    def pick(self, *choices: str) -> str:
        return self.random.choice(choices)

    def maybe(self, text: str, chance: float = 0.3) -> str:
        return text if self.random.random() < chance else ""

    def new(self, kind: str, *parts: str) -> str:
        """Declares an object, its parts sometimes on continuation lines. Returns its name."""
        name = self.name(kind[0].lower())
        joined = (self.maybe("\n~", 0.15) + " " + part for part in parts[1:] if part)
        self.lines.append(f"New {kind}.{name} {parts[0]}{''.join(joined)}")
        return name

    def triangle(self, order: int, own: float, mutual: float) -> str:
        rows = (
            " ".join(
                f"{self.between(0.9, 1.1) * (own if i == j else mutual):.4g}" for j in range(i + 1)
            )
            for i in range(order)
        )
        return "[" + " | ".join(rows) + "]"

    def constants(self, order: int, unit: str, matrices: bool) -> str:
        km = METRES[unit] / 1000
        if not matrices:
            values = {"r1": 0.2, "x1": 0.4, "r0": 0.6, "x0": 1.2, "c1": 11, "c0": 5}
            if self.maybe("susceptance"):
                values = {"r1": 0.2, "x1": 0.4, "r0": 0.6, "x0": 1.2, "b1": 4, "b0": 2}
            return " ".join(f"{k}={v * km * self.between(0.8, 1.2):.4g}" for k, v in values.items())
        shunt = f" cmatrix={self.triangle(order, 10 * km, -2 * km)}"
        return (
            f"rmatrix={self.triangle(order, 0.3 * km, 0.1 * km)} "
            f"xmatrix={self.triangle(order, 0.7 * km, 0.3 * km)}"
            + self.maybe(shunt, 0.7 if km > 0.1 else 1)
        )

    def geometry(self, order: int) -> str:
        """The properties of a line that takes its constants from conductors."""
        kind = self.pick("wire", "wire", "cncable", "tscable")
        names = {"wire": "big", "cncable": "cn", "tscable": "ts"}
        count = order + self.random.randint(0, 1)
        xs = [self.between(k, k + 0.3) for k in range(count)]
        hs = [self.between(24, 30) if kind == "wire" else -4 for _ in range(count)]
        sizes = f"nconds={count} nphases={order}"
        if self.maybe("spacing", 0.5):
            spacing = self.new("LineSpacing", sizes, f"units=ft x={xs} h={hs}")
            if kind == "wire":
                return f"spacing={spacing} wires=[{'big ' * order}{'small' * (count - order)}]"
            neutral = " wires=[small]" * (count - order)
            return f"spacing={spacing} {kind}s=[{(names[kind] + ' ') * order}]{neutral}"
        unit = self.pick("ft", "m")
        wires = [f"{kind}={names[kind]}"] * order + ["wire=small"]
        conductors = [
            f"cond={k + 1} {wires[k]} x={xs[k]} h={hs[k]} " + (f"units={unit}" if k == 0 else "")
            for k in range(count)
        ]
        return "geometry=" + self.new("LineGeometry", sizes, *conductors, "reduce=yes")

    def line(self, start: Bus, end: Bus) -> str:
        order, unit = len(end.phases), self.pick(*METRES)
        length = self.between(100, 1500) * math.sqrt(self.weight) / METRES[unit]
        span = f"length={length:.4g} units={unit}"
        ends = f"bus1={wired(start.name, end.phases)} bus2={wired(end.name, end.phases)}"
        kind = self.pick("code", "code", "kron", "own", "geometry", "geometry", "switch")
        matrices = bool(self.maybe("matrices", 0.6))
        if kind == "switch":
            return self.new("Line", f"phases={order}", ends, "switch=y")
        if kind == "own":
            own = self.constants(order, unit, matrices)
            return self.new("Line", f"phases={order}", ends, *self.random.sample([own, span], 2))
        if kind == "geometry":
            return self.new("Line", ends, self.geometry(order), span)
        per, size = self.pick(*METRES), order + (kind == "kron")
        code = self.new(
            "LineCode",
            f"nphases={size} units={per}",
            self.constants(size, per, matrices or kind == "kron"),
            "kron=yes" * (kind == "kron"),
            self.maybe("basefreq=60"),
        )
        return self.new("Line", ends, *self.random.sample([f"linecode={code}", span], 2))

    def connection(self, bus: Bus, kv: float, grounded: bool = True) -> str:
        count = self.random.randint(1, len(bus.phases))
        if len(bus.phases) > 1 and (not grounded or self.maybe("delta")):
            nodes = self.random.sample(bus.phases, max(count, 2))
            phases = 1 if len(nodes) == 2 else self.random.choice([2, 3, 3])
            return f"phases={phases} bus1={wired(bus.name, nodes)} conn=delta kv={kv}"
        rated = kv if count > 1 else round(kv / math.sqrt(3), 4)
        nodes = self.random.sample(bus.phases, count)
        return f"phases={count} bus1={wired(bus.name, nodes)} kv={rated}"

    def load(self, connection: str, most_kw: float) -> None:
        kw, pf = self.between(0.2, 1) * most_kw * self.weight, self.between(0.85, 0.99)
        power = self.pick(
            f"kw={kw:.4g} pf={pf}",
            f"kw={kw:.4g} pf=-{pf}",
            f"kw={kw:.4g} kvar={kw / 3:.4g}",
            f"kva={kw:.4g} pf={pf}",
            f"xfkva={kw:.4g} pf={pf} allocationfactor={self.between(0.3, 1)}",
            f"kwh={kw * 180:.4g} pf={pf} cfactor=3",
        )
        model = self.pick(
            *(f"model={model}" for model in range(1, 8)),
            "model=4 cvrwatts=0.8 cvrvars=3",
            "model=8 zipv=[.2 .3 .5 .6 -.1 .5 .4]",
        )
        # Models 3, 4, 6 and 7 jump at the band's edges, where a solution may not exist.
        smooth = model[6] in "1258"
        band = self.pick("", "vminpu=.99", "vmaxpu=1") if smooth else "vminpu=.7 vmaxpu=1.3"
        band = self.maybe(self.pick("vminpu=1.3 vmaxpu=1.4", "vminpu=.6 vmaxpu=.7"), 0.15) or band
        self.new("Load", connection, power, model, band, self.maybe("status=fixed", 0.1))

    def transformer(self, bus: Bus) -> None:
        low = self.name("x")
        losses = self.maybe("%noloadloss=.3 %imag=1.1")
        if len(bus.phases) < 3 or self.maybe("split phase"):
            code = self.new(
                "XfmrCode",
                f"phases=1 windings=3 kvs=[{KV_TO_GROUND} .12 .12] kvas=[50 50 50]",
                "%rs=[.6 1.2 1.2] xhl=2.04 xht=2.04 xlt=1.36",
                losses,
            )
            buses = f"buses=[{bus.name}.{self.random.choice(bus.phases)} {low}.1.0 {low}.0.2]"
            self.new("Transformer", f"xfmrcode={code}", buses)
            self.load(f"phases=2 bus1={low}.1.2 kv=.208", 30)
            self.load(f"phases=1 bus1={low}.1.2 kv=.24", 10)
            return
        high, side = self.pick("wye", "delta"), self.pick("wye", "delta")
        neutral = self.maybe(".1.2.3.4 rneut=.02 xneut=.01") if side == "wye" else ""
        tertiary = self.maybe(f"wdg=3 bus={low}t conn=delta kv=4.16 kva=200 %r=.7 xht=9 xlt=5")
        self.new(
            "Transformer",
            f"windings={3 if tertiary else 2} xhl={self.between(2, 6)}",
            f"wdg=1 bus={bus.name} conn={high} kv={KV} kva=500 tap={self.between(0.97, 1.03)}",
            f"wdg=2 bus={low}{neutral} conn={side} kv=.48 kva=400 %r={self.between(0.4, 1)}",
            tertiary,
            losses,
            self.maybe("%loadloss=1.3"),
            self.maybe("leadlag=euro"),
        )
        for _ in range(2):
            self.load(self.connection(Bus(low, [1, 2, 3]), 0.48, side == "wye"), 80)

    def regulator(self, start: Bus, end: Bus) -> None:
        for phase in end.phases:
            name = self.new(
                "Transformer",
                f"phases=1 buses=({start.name}.{phase} {end.name}.{phase}) xhl=.1",
                f"kvs='{KV_TO_GROUND} {KV_TO_GROUND}' kvas={{5000, 5000}}",
            )
            self.new(
                "RegControl",
                f"transformer={name} winding=2 vreg={self.between(118, 125)} band=2 ptratio=60",
                self.maybe("ctprim=200 r=2 x=4", 0.5),
                self.maybe("delay=30"),
                self.maybe("vlimit=126"),
                self.maybe(f"tapnum={self.random.randint(-4, 4)}"),
            )

    def shunt(self, bus: Bus, feeding_line: str) -> None:
        where, size = self.connection(bus, KV), self.between(50, 300) * self.weight
        kind = self.pick("Capacitor", "Capacitor", "Reactor", "Generator", "PVSystem")
        # Steps in delta, and the voltage across one delta branch as a trigger, are refused.
        steps = "" if "delta" in where else "numsteps=3 states=[1 0 1]"
        is_one_delta_branch = "delta" in where and "phases=1" in where
        if kind == "Capacitor":
            extra = self.pick("", "", "r=2 xl=9", steps, "enabled=no")
            name = self.new(kind, where, f"kvar={size:.4g}", extra)
            if feeding_line and not extra and not is_one_delta_branch:
                trigger = self.pick(
                    "type=voltage on=117 off=122",
                    f"type=kvar on={size * 0.8:.4g} off={size * -0.6:.4g}",
                )
                ratio = 104 if "delta" in where else 60
                self.new(
                    "CapControl",
                    f"capacitor={name} element=line.{feeding_line} terminal=2 {trigger}",
                    f"ptratio={ratio} delay=100 delayoff=100",
                )
        elif kind == "Reactor":
            self.new(kind, where, self.pick(f"kvar={size:.4g}", "r=90 x=900", "lmh=3000 rp=9000"))
        elif kind == "Generator":
            reactive = self.pick("pf=.95", "pf=-.9", f"kvar={size / 4:.4g}")
            model = self.pick("", "model=2", "vminpu=1.1 vmaxpu=1.2", "model=4", "model=5")
            self.new(kind, where, f"kw={size:.4g} {reactive}", model)
        else:
            name = self.new(
                kind,
                f"{where} pmpp={size:.4g} kva={size * self.between(0.8, 1.2):.4g}",
                self.pick("", "pf=.9", "pf=-.95", f"kvar={size / 3:.4g}"),
                self.maybe(f"irradiance={self.between(0.1, 1.1)}"),
                self.maybe("effcurve=eff p-tcurve=heat temperature=55"),
                self.pick("", "", "wattpriority=yes", "pfpriority=yes"),
            )
            if "delta" not in where:
                self.wye_inverters.append(name)

    def source(self) -> None:
        strength = self.pick(
            "",
            "mvasc3=1500 mvasc1=1400 x1r1=6 x0r0=4",
            "isc3=9000 isc1=8000",
            "r1=.5 x1=5 r0=1 x0=9",
            "z1=[.5 5] z0=[1 9] z2=[.6 4]",
            "puz1=[.01 .1] puz0=[.02 .2]",
        )
        self.lines += [
            "Clear",
            f"Set DefaultBaseFrequency={self.pick('60', '60', '50')}",
            f"New Circuit.random basekv=69 pu={self.between(1, 1.05)} angle=30 {strength}",
            self.earth_model and f"Set EarthModel={self.earth_model}",
            CONDUCTORS,
            f"New Transformer.sub buses=[sourcebus b0] conns=[delta wye] kvs=[69 {KV}] kva=20000",
        ]

    def shape(self, low: float, high: float) -> str:
        count = self.random.choice([6, 24, 30])

        def values() -> list[float]:
            return [self.between(low, high) for _ in range(count)]

        hours = sorted(k / 4 for k in self.random.sample(range(1, 97), count))
        uneven = f"interval=0 hour={hours}"
        timing = self.pick("interval=1", "minterval=45", "sinterval=1800", uneven)
        reactive = self.maybe(f"qmult={values()}")
        return self.new("LoadShape", f"npts={count}", timing, f"mult={values()}", reactive)

    def schedule(self, buses: list[Bus]) -> None:
        """Gives the loads and generators daily shapes, and adds batteries."""
        for pattern in ("Load..*", "Load..*[12]$", "Generator..*", "PVSystem..*"):
            self.lines.append(f"BatchEdit {pattern} daily={self.shape(0.2, 1.1)}")
        for bus in self.random.sample(buses, 2):
            self.new(
                "Storage",
                f"{self.connection(bus, KV)} kwrated=150 kva=160 kwhrated=400",
                f"%stored={self.between(20, 100)} daily={self.shape(-1, 1)}",
                self.pick("dispmode=follow", "chargetrigger=.2 dischargetrigger=.6", "kw=-60"),
                self.pick("", "pf=.95", "kvar=40", "%idlingkw=3 %effcharge=80", "effcurve=eff"),
            )

    def inverter_controls(self) -> None:
        """Puts the wye PV systems on curves, with tolerances that take OpenDSS all the way there."""
        self.lines += [
            "New XYCurve.vars npts=6 xarray=[.5 .94 .99 1.01 1.06 1.5] yarray=[1 1 0 0 -1 -1]",
            "New XYCurve.watts npts=4 xarray=[.5 1 1.08 1.5] yarray=[1 1 .2 .2]",
        ]
        for name in self.wye_inverters:
            var_base = self.pick("varaval", "varmax")
            watt_base = self.pick("pmpppu", "pavailablepu")
            self.new(
                "InvControl",
                f"derlist=[PVSystem.{name}]",
                self.pick(
                    f"mode=voltvar vvc_curve1=vars refreactivepower={var_base}",
                    f"mode=voltwatt voltwatt_curve=watts voltwattyaxis={watt_base}",
                ),
                "deltaq_factor=.5 deltap_factor=.5 varchangetolerance=1e-6",
                "voltagechangetolerance=1e-7 activepchangetolerance=1e-6",
            )

    def grow(self, size: int) -> list[Bus]:
        buses = [Bus("b0", [1, 2, 3])]
        reach = max(4, size // 20)
        while len(buses) <= size:
            start = self.random.choice(buses[-reach:] if self.maybe("deep", 0.6) else buses)
            count = len(start.phases)
            count = self.random.randint(1, count) if self.maybe("lateral") else count
            end = Bus(self.name("b"), self.random.sample(start.phases, count))
            line = ""
            if self.maybe("regulator", 1.5 / size):
                self.regulator(start, end)
            else:
                line = self.line(start, end)
            buses.append(end)
            self.load(self.connection(end, KV), 250)
            if self.maybe("transformer"):
                self.transformer(end)
            if self.maybe("shunt", min(0.4, 20 / size)):
                self.shunt(end, line)
        whole = [bus for bus in buses if len(bus.phases) == 3]
        if len(whole) > 2 and not any("RegControl" in line for line in self.lines):
            tie = self.line(whole[0], whole[-1])
            self.lines.append(self.pick("", f"Open Line.{tie} 2", f"Open Line.{tie} 1 2"))
        return buses


def random_feeder(seed: int, size: int = 12, *, daily: bool = False) -> str:
    """A feeder with `size` primary buses, and about 3.5 nodes for each."""
    feeder = Feeder(seed, weight=min(1, 25 / size))
    feeder.source()
    buses = feeder.grow(size)
    if daily:
        feeder.schedule(buses)
        feeder.inverter_controls()
    feeder.lines += [
        feeder.maybe(f"Set LoadMult={feeder.between(0.5, 1.3)} GenMult=0.8"),
        feeder.maybe("BatchEdit Load.l1.* kw=(30 size /)".replace("size", str(size))),
        f"Set VoltageBases=[69 {KV} 4.16 .48 .208]",
        "CalcVoltageBases",
    ]
    return "\n".join(filter(None, feeder.lines)) + "\n"
