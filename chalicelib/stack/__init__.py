"""The CloudFormation stack: its template and zip, deploying it, and checking it."""
