"""Writes clinic-patients.csv and clinic-events.csv: a made-up kidney clinic. Run it in this folder."""

import csv
import math
import random
from datetime import date, timedelta

PATIENTS = 500
LAST_DAY = date(2025, 12, 31)


def main() -> None:
    draw = random.Random(1)
    patients: list[list[object]] = [
        ["patient", "age", "sex", "statin", "enrolled", "days", "died"]
    ]
    events: list[list[object]] = [["patient", "day", "variable", "value"]]
    for number in range(PATIENTS):
        name, age = f"P{number:03}", round(draw.gauss(66, 10))
        level, drift, pressure = (
            math.exp(draw.gauss(0.3, 0.3)),
            draw.gauss(0.1, 0.3),
            draw.gauss(138, 14),
        )
        has_statin = draw.random() < 1 / (1 + math.exp((70 - age) / 10))
        score = (
            0.05 * (age - 66)
            + 1.8 * math.log(level / 1.35)
            + 2 * drift
            - 0.5 * has_statin
        )
        death = math.ceil(draw.expovariate(math.exp(score) / 2500))
        enrolled = date(2016, 1, 1) + timedelta(days=draw.randrange(6 * 365))
        end = min(death, (LAST_DAY - enrolled).days)
        sex, statin = draw.choice("FM"), "yes" if has_statin else "no"
        patients.append([name, age, sex, statin, enrolled, end, int(end == death)])

        day = 0
        while day < min(end, 540):
            creatinine = level * math.exp(drift * day / 365 + draw.gauss(0, 0.04))
            events.append([name, day, "creatinine", f"{creatinine:.2f}"])
            if draw.random() < 0.6:
                events.append([name, day, "systolic", round(draw.gauss(pressure, 8))])
            day += draw.randrange(60, 180)

    for path, rows in [
        ("clinic-patients.csv", patients),
        ("clinic-events.csv", events),
    ]:
        with open(path, "w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(rows)


if __name__ == "__main__":
    main()
