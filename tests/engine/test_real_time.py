from threadpoolctl import threadpool_info, threadpool_limits

from duplex_sim.engine.case_runner import RealTimeTuning


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["internal_api"] == "openblas"}


def test_a_python_program_has_one_blas_thread_during_calls_and_its_own_again_after(monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS")
    with threadpool_limits(2):
        before, tuning = blas_threads(), RealTimeTuning()
        tuning.begin()
        during = blas_threads()
        tuning.end()
        assert (during <= {1}, blas_threads()) == (True, before)
