"""The job: profiles, names, the saved model, assignment, movers and the back-test."""
