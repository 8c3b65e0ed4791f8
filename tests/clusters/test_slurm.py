from project import until
from servers import sh, start_slurm


def test_a_backlog_lands(project):
    project.env["SLURM_CONF"] = str(start_slurm())
    project.set({"executor.kind": "command", "executor.command": "srun --unbuffered"})
    project.add("Wait", "Second", "Third")
    run = project.start("run", "--workers", 2)
    project.wait_for_start("T-1")
    assert "devragd" in sh("squeue --noheader --format %j", env=project.env)
    project.proceed("T-1")
    project.assert_landed(run, {"T-1": 1, "T-2": 1, "T-3": 1})
    until(lambda: not sh("squeue --noheader", env=project.env))
