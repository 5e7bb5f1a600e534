"""Simulated people, their raw-looking T1 and FDG scans, and the truth behind them."""

from adnipype.simulate.dataset import simulate_cohort
from adnipype.simulate.person import Anatomy, Person, draw_person
from adnipype.simulate.scanner import Scan, scan_pet, scan_t1, thinned_pair

__all__ = ["Anatomy", "Person", "Scan", "draw_person", "scan_pet", "scan_t1", "simulate_cohort", "thinned_pair"]
